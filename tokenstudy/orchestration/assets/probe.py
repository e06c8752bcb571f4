"""The cheap probe on each task, and its table."""

from tokenstudy.arms.registry import RUNTIME_LIBRARIES
from tokenstudy.orchestration.assets.declaration import Checked, Need, Step, study_asset
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Workspace
from tokenstudy.study.model import Study
from tokenstudy.study.probe import ARM_FEATURES, TEXT_FEATURES, arm_of


def by_task_and_features(study: Study) -> list[Key]:
    if not study.probe.enabled:
        return []
    features = study.probe.features or [*TEXT_FEATURES, *(ARM_FEATURES + arm for arm in study.arms)]
    return [Key(task=task, features=name) for task in study.tasks for name in dict.fromkeys(features)]


@study_asset(
    stage="probe",
    partitions=by_task_and_features,
    needs=[Need("task"), Need("tokenizer", where=lambda _, ours, theirs: arm_of(ours["features"]) == theirs["arm"])],
)
def probe_fit(study: Study, key: Key, inputs: Inputs) -> Step:
    """TF-IDF into logistic regression on one set of features, with C tuned on held-out training rows."""
    features = "tokens" if arm_of(key["features"]) else key["features"]

    def build(work: Workspace) -> Outcome:
        import polars as pl

        from tokenstudy.measure.probe.features import cut
        from tokenstudy.measure.probe.fitting import run_probe

        train, test = (pl.read_parquet(inputs.one("task") / f"{split}.parquet") for split in ("train", "test"))
        arm = inputs.maybe("tokenizer")
        rule, cuts = cut([*train["text"], *test["text"]], features, arm.folder if arm else None)
        scores = run_probe(cuts, train["label"].to_list(), test["label"].to_list(), study.probe)
        scores.write_parquet(work / "scores.parquet")
        capped = f"The probe used {study.probe.max_rows:,} of {len(train):,} training rows (`probe.max_rows`)."
        return Outcome(
            summary={"cut_by": rule, "scores": scores.to_dicts()},
            notices=[capped] if len(train) > study.probe.max_rows else [],
        )

    cutters = {"char": (), "word": ("jieba", "icu4py"), "tokens": RUNTIME_LIBRARIES}[features]
    return Step(build, {"features": features, **study.probe.settings()}, ["scikit-learn", *cutters])


@study_asset(
    stage="tables",
    table=True,
    when=by_task_and_features,
    needs=[Need("probe_fit", partial=True)],
    checks=[Checked("recorded_score", "Scores are near those recorded.", when=lambda study: study.probe.recorded)],
)
def probe(study: Study, key: Key, inputs: Inputs) -> Step:
    """The probe's scores for each task, set of features and number of training rows."""

    def build(work: Workspace) -> Outcome:
        from tokenstudy.measure.probe.recorded import probe_table, recorded_checks

        table = probe_table(inputs.stacked("probe_fit", "scores.parquet"))
        table.write_parquet(work / "probe.parquet")
        return Outcome(checks=recorded_checks(table, study.probe.recorded))

    return Step(build, [score.settings() for score in study.probe.recorded])
