"""The study's records: its checks, arms and notices, the headline values, and the manifest of everything built."""

from dataclasses import asdict
from typing import Any

from tokenstudy.analysis.hypotheses import registration as register
from tokenstudy.orchestration.assets.declaration import EVERY_CHECKED_ASSET, EVERY_OTHER_ASSET, Need, Step, study_asset
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.orchestration.assets.writing import write_table
from tokenstudy.store.artefact import FORMAT_VERSION, library_version
from tokenstudy.store.files import write_json
from tokenstudy.store.home import home_folder
from tokenstudy.store.ledger import Ledger
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Workspace
from tokenstudy.study.model import Study
from tokenstudy.tables.figures import HEADLINE_TABLES, figures


def _table(name: str, rows: list[dict[str, Any]], /, **columns: type) -> Step:
    def build(work: Workspace) -> Outcome:
        write_table(work, name, rows, columns)
        return Outcome()

    return Step(build, settings=rows)


@study_asset(stage="tables", table=True, needs=[Need(EVERY_CHECKED_ASSET, records=True)])
def checks(study: Study, key: Key, inputs: Inputs) -> Step:
    """Every gate and warning. A check on a part of an arm is named after it: `beats_unigram:equal-text.p0`."""
    rows: list[dict[str, Any]] = [
        {
            "arm": check.arm or partition.get("arm"),
            "check": f"{check.name}:{partition.without('arm').name}".removesuffix(":"),
            "passed": check.passed,
            "blocking": check.blocking,
            "detail": check.detail,
        }
        for artefacts in inputs.artefacts.values()
        for partition, artefact in artefacts.items()
        for check in artefact.outcome.checks
    ]
    rows.sort(key=lambda row: [*study.arms, None].index(row["arm"]))
    return _table("checks", rows, arm=str, check=str, passed=bool, blocking=bool, detail=str)


@study_asset(stage="tables", table=True, needs=[Need("tokenizer", records=True)])
def arms(study: Study, key: Key, inputs: Inputs) -> Step:
    """Every arm of the study, also those that failed a gate or could not be loaded."""
    built, stopped = inputs.by("tokenizer", "arm"), inputs.left_out("tokenizer")
    rows = []
    for name, spec in study.arms.items():
        artefact, reason = built.get(name), stopped.get(Key(arm=name), "")
        rows.append(
            {
                "arm": name,
                "kind": spec.kind,
                "vocab_size": artefact.summary.get("vocab_size") if artefact else None,
                "promises_round_trip": spec.promises_round_trip,
                "state": "ready" if not reason else "failed" if artefact and artefact.failed_gates else "unavailable",
                "reason": reason,
            }
        )
    return _table("arms", rows, arm=str, kind=str, vocab_size=int, promises_round_trip=bool, state=str, reason=str)


@study_asset(stage="tables", table=True, needs=[Need(EVERY_OTHER_ASSET, records=True)])
def notices(study: Study, key: Key, inputs: Inputs) -> Step:
    """Whatever a step guessed, dropped, clipped or normalised."""
    rows = [
        {"asset": asset, "partition": partition.name, "notice": notice}
        for asset, artefacts in inputs.artefacts.items()
        for partition, artefact in artefacts.items()
        for notice in artefact.outcome.notices
    ]
    return _table("notices", rows, asset=str, partition=str, notice=str)


def _edits(study: Study) -> dict[str, str]:
    return register.edits(study, Ledger(home_folder(), study.name))


@study_asset(stage="tables", table=True, needs=[Need("atlas")])
def registration(study: Study, key: Key, inputs: Inputs) -> Step:
    """Whether each hypothesis is still as it was written before the study's first results existed."""
    edits = _edits(study)
    rows = [
        {"name": name, "edited_after_results": name in edits, "detail": edits.get(name, "as registered")}
        for name in dict.fromkeys([*study.hypotheses, *edits])
    ]
    return _table("registration", rows, name=str, edited_after_results=bool, detail=str)


_HEADLINE_OWNERS = [name for name in HEADLINE_TABLES if name != "endpoints"]  # that one is written by verdicts


@study_asset(stage="tables", needs=[Need(name, partial=True) for name in _HEADLINE_OWNERS])
def headline(study: Study, key: Key, inputs: Inputs) -> Step:
    """The main figures as flat JSON, for scripts and papers to cite by name."""

    def build(work: Workspace) -> Outcome:
        import polars as pl

        files = {name: a / name for owner in _HEADLINE_OWNERS if (a := inputs.maybe(owner)) for name in a.files}
        values = {
            f"{table}.{row}.{column}": value
            for table in HEADLINE_TABLES
            if (file := files.get(f"{table}.parquet"))
            for (row, column), value in figures(table, pl.read_parquet(file)).items()
        }
        write_json(work / "headline.json", values)
        return Outcome(summary={"values": len(values), "first values": dict(list(values.items())[:20])})

    return Step(build)


# Naming the report keeps the manifest out of what `notices`, which the report reads, takes to be every other asset.
@study_asset(stage="tables", needs=[Need("report"), Need(EVERY_OTHER_ASSET, records=True)])
def manifest(study: Study, key: Key, inputs: Inputs) -> Step:
    """Every input, revision, setting, library version and output hash. `tokenstudy verify` checks it."""
    entries = [
        {
            "asset": asset,
            "partition": partition.name,
            "fingerprint": artefact.recipe.fingerprint,
            **asdict(artefact.recipe),
            "files": {name: file.sha256 for name, file in artefact.files.items()},
        }
        for asset, artefacts in sorted(inputs.artefacts.items())
        for partition, artefact in artefacts.items()
    ]
    left_out = [
        {"asset": asset, "partition": partition.name, "reason": reason}
        for asset, reasons in sorted(inputs.stopped.items())
        for partition, reason in reasons.items()
    ]
    release = library_version("tokenstudy")

    def build(work: Workspace) -> Outcome:
        header = {"format_version": FORMAT_VERSION, "study": study.name, "tokenstudy": release}
        write_json(work / "manifest.json", {**header, "artefacts": entries, "left_out": left_out})
        return Outcome(summary={"artefacts": len(entries), "left out": left_out})

    return Step(build, settings=[study.name, release, [entry["fingerprint"] for entry in entries]])
