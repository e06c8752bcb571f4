"""From the result tables to comparisons, a recommendation and the report."""

from typing import TYPE_CHECKING

from tokenstudy.orchestration.assets.declaration import Need, Step, study_asset
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.store.files import read_json
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Workspace
from tokenstudy.study.model import Study
from tokenstudy.study.text import HELD_OUT

if TYPE_CHECKING:
    from tokenstudy.tables.lookup import Tables

REPORTED = (
    *("recommendation", "rankings", "comparisons", "predictors", "verdicts", "registration"),
    *("atlas", "token_gap", "survey", "audits", "probe"),
    *("scores", "pretraining", "budgets", "context", "cost", "retrofit"),
    *("arms", "checks", "notices", "corpora", "tasks"),
)
# A row for each prediction or document. Only the comparisons read them.
_ROW_LEVEL = ("predictions", "held_out_bits", "slice_rows")


def _needs(*assets: str) -> list[Need]:
    """Conclusions are drawn from whatever the gates let through."""
    return [Need(asset, partial=True) for asset in assets]


def _tables(inputs: Inputs, *assets: str, without: tuple[str, ...] = _ROW_LEVEL) -> "Tables":
    """The tables of these assets, each followed by those that lie beside it."""
    import polars as pl

    from tokenstudy.tables.lookup import Tables

    frames = {}
    for asset in assets:
        if artefact := inputs.maybe(asset):
            names = [asset, *(file.removesuffix(".parquet") for file in artefact.files if file.endswith(".parquet"))]
            for name in dict.fromkeys(names):
                if name not in without:
                    frames[name] = pl.read_parquet(artefact / f"{name}.parquet")
    return Tables(frames)


def cost_corpora(study: Study) -> list[str]:
    """Where cost and loss are counted. A model's price is that of the text that it is trained on."""
    measured = study.atlas_corpora
    if study.decision.corpora or not (study.train and study.training_arms):
        return study.decision.corpora or measured
    return [HELD_OUT] if HELD_OUT in measured else [name for name in measured if name in study.train.mix] or measured


@study_asset(
    stage="tables",
    table=True,
    needs=_needs("scores", "pretraining", "atlas", "arms", "task", "token_counts"),
)
def comparisons(study: Study, key: Key, inputs: Inputs) -> Step:
    """Paired differences between arms, with intervals corrected for the number of comparisons."""
    spec, corpora = study.decision, cost_corpora(study)
    budgets = study.training.budgets if study.training else []

    def build(work: Workspace) -> Outcome:
        from tokenstudy.analysis.decision.gathering import compare_study
        from tokenstudy.analysis.decision.lineups import budget_preference

        table, lineups = compare_study(
            _tables(inputs, "scores", "pretraining", "atlas", "arms", without=()),
            {name: read_json(task / "task.json")["labels"] for name, task in inputs.by("task", "task").items()},
            lambda: inputs.stacked("token_counts", "counts.parquet"),
            spec,
            budget_preference(spec.budget, budgets),
            corpora,
        )
        table.write_parquet(work / "comparisons.parquet")
        lineups.write_parquet(work / "lineups.parquet")
        return Outcome(summary={"pairs": len(table), "decided": len(table.filter(verdict="better"))})

    constraints = ("lossless", "max_vocab_size", "max_tax")
    return Step(build, [spec.settings(without=constraints), budgets, corpora], ["scipy"])


@study_asset(stage="tables", table=True, needs=_needs("comparisons", "probe", "task"))
def rankings(study: Study, key: Key, inputs: Inputs) -> Step:
    """The order of the arms on each task and budget, beside the probe and the majority class."""

    def build(work: Workspace) -> Outcome:
        import polars as pl

        from tokenstudy.analysis.decision.rankings import majority_score, rank

        tables = _tables(inputs, "comparisons", "probe")
        metrics = {row["task"]: row["metric"] for row in tables.rows("lineups")}
        majority = {}
        for name, task in inputs.by("task", "task").items():
            if name in metrics:
                train, test = (pl.read_parquet(task / f"{split}.parquet")["label"] for split in ("train", "test"))
                majority[name] = majority_score(metrics[name], train.to_list(), test.to_list())
        rank(tables, majority).write_parquet(work / "rankings.parquet")
        return Outcome()

    return Step(build)


_PREDICTED_FROM = ("comparisons", "atlas", "arms", "audits", "context", "probe")


@study_asset(stage="tables", table=True, when=lambda study: study.training_arms, needs=_needs(*_PREDICTED_FROM))
def predictors(study: Study, key: Key, inputs: Inputs) -> Step:
    """How well each cheap measure predicted the trained results."""
    corpora = cost_corpora(study)

    def build(work: Workspace) -> Outcome:
        from tokenstudy.analysis.decision.predictors import judge_predictors

        judge_predictors(_tables(inputs, *_PREDICTED_FROM), corpora).write_parquet(work / "predictors.parquet")
        return Outcome()

    return Step(build, corpora)


_DECIDED_FROM = ("comparisons", "atlas", "arms", "checks", "pretraining")


@study_asset(stage="tables", table=True, needs=_needs(*_DECIDED_FROM))
def recommendation(study: Study, key: Key, inputs: Inputs) -> Step:
    """Each arm's standing and the reason for it, under the study's goal and constraints."""
    corpora = cost_corpora(study)
    sweeps = {name: (sweep.options, list(sweep.arms)) for name, sweep in study.sweeps.items()}

    def build(work: Workspace) -> Outcome:
        from tokenstudy.analysis.decision.frontier import sweep_table
        from tokenstudy.analysis.decision.recommendation import recommend

        tables = _tables(inputs, *_DECIDED_FROM)
        table = recommend(tables, study.decision, corpora)
        table.write_parquet(work / "recommendation.parquet")
        sweep_table(tables, sweeps, corpora).write_parquet(work / "sweeps.parquet")
        return Outcome(summary={"chosen": next(iter(table.filter("chosen")["arm"]), "none")})

    return Step(build, [study.decision.settings(), corpora, list(sweeps.items())])


@study_asset(stage="tables", needs=_needs(*REPORTED))
def report(study: Study, key: Key, inputs: Inputs) -> Step:
    """One self-contained HTML file with the answer first, and its plots and tables as files."""
    withheld = {asset: reason for asset in REPORTED for reason in inputs.left_out(asset).values()}

    def build(work: Workspace) -> Outcome:
        from tokenstudy.report.page import Subject, write_report

        subject = Subject(study.name, study.description, study.decision.alpha, withheld)
        paragraphs = write_report(subject, _tables(inputs, *REPORTED), work.out)
        return Outcome(summary={"recommendation": paragraphs[0]})

    return Step(build, [study.name, study.description, study.decision.alpha, withheld], ["altair", "vl-convert-python"])
