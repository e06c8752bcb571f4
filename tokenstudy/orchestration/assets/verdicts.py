"""The determinism gate, and the verdicts that it guards."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tokenstudy.arms.registry import load_tokenizer, train_tokenizer
from tokenstudy.errors import InputError
from tokenstudy.orchestration.assets.arms import tokenizer
from tokenstudy.orchestration.assets.declaration import Checked, Need, Step, study_asset
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.measured import (
    atlas_corpora,
    document_files,
    hypothesis_corpora,
    measurements,
    profiles_of,
    sampling,
    texts_of,
)
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Workspace
from tokenstudy.study.model import Study


@study_asset(
    stage="retraining",
    partitions=lambda study: [Key(arm=name) for name in study.gates.retrain],
    needs=[
        Need("tokenizer"),
        *(need for need in tokenizer.needs if need.asset == "training_text"),
        Need("token_counts", where=lambda study, ours, theirs: theirs["arm"] == study.baseline, partial=True),
        Need("atlas"),
        profiles_of(atlas_corpora),
        *texts_of(atlas_corpora),
    ],
    checks=[Checked("G3_determinism", "A second training gives the same files and atlas rows.", gate=True)],
)
def retraining(study: Study, key: Key, inputs: Inputs) -> Step:
    """The arm trained and counted a second time, past the store. Its files and atlas rows must come out the same."""
    arm, spec = key["arm"], study.arms[key["arm"]]
    if not spec.learns:
        raise InputError(
            f"gates.retrain: {arm} learns nothing, so it cannot be trained again. Remove it from the list."
        )

    def build(work: Workspace) -> Outcome:
        import polars as pl

        from tokenstudy.analysis.atlas.retraining import same_atlas_rows, same_files
        from tokenstudy.analysis.atlas.table import atlas_table
        from tokenstudy.corpora.documents import DOCUMENTS
        from tokenstudy.measure.counts import write_counts

        train_tokenizer(spec, inputs.one("training_text") / DOCUMENTS, work.out)
        with TemporaryDirectory(prefix="tokenstudy-") as counted:
            write_counts(load_tokenizer(work.out), document_files(inputs, study.atlas_corpora), Path(counted))
            again = atlas_table(measurements(study, inputs, study.atlas_corpora, {arm: Path(counted)}))
        first = pl.read_parquet(inputs.one("atlas") / "atlas.parquet")
        checks = [
            same_files(inputs.one("tokenizer").folder, work.out),
            same_atlas_rows(first.filter(arm=arm), again.filter(arm=arm)),
        ]
        return Outcome({"identical": all(check.passed for check in checks)}, checks)

    return Step(build, {"arm": arm, "options": spec.settings(), **sampling(study)})


@study_asset(
    stage="tables",
    table=True,
    when=lambda study: study.hypotheses,
    needs=[
        Need("retraining"),
        Need("atlas"),
        Need("audits"),
        Need("token_counts", partial=True),
        profiles_of(hypothesis_corpora),
    ],
)
def verdicts(study: Study, key: Key, inputs: Inputs) -> Step:
    """The bin that each declared hypothesis falls in. Beside it lie the endpoints, with their intervals."""

    def build(work: Workspace) -> Outcome:
        import polars as pl

        from tokenstudy.analysis.hypotheses.verdicts import verdict_tables

        measured = measurements(study, inputs, hypothesis_corpora(study))
        audits = pl.read_parquet(inputs.one("audits") / "audits.parquet")
        judged, endpoints = verdict_tables(study.hypotheses, measured, audits)
        judged.write_parquet(work / "verdicts.parquet")
        endpoints.write_parquet(work / "endpoints.parquet")
        return Outcome({"verdicts": judged.select("name", "verdict", "detail").to_dicts()})

    hypotheses = [[name, spec.settings()] for name, spec in study.hypotheses.items()]
    return Step(build, {"hypotheses": hypotheses, **sampling(study)}, ["numpy"])
