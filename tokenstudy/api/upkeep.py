"""Looking after a home: verifying artefacts, comparing editions, and freeing space."""

import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenstudy.arms.studies import AnyStudy
from tokenstudy.errors import DamagedError, InputError, TokenstudyError
from tokenstudy.orchestration.planning.results import Results
from tokenstudy.orchestration.planning.sources import NotAskedError, observe
from tokenstudy.store.artefact import Recipe, open_artefact
from tokenstudy.store.files import read_json
from tokenstudy.store.hashing import json_digest
from tokenstudy.store.home import home_folder
from tokenstudy.store.ledger import ledgers
from tokenstudy.store.store import Store
from tokenstudy.tables.result_table import TABLES

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Verification:
    """What `verify` read, and a sentence for each fault that it found."""

    artefacts: int
    has_manifest: bool
    problems: list[str]


def verify(study: AnyStudy) -> Verification:
    """Read every byte of the study's artefacts, and hold its manifest against them and against its local sources."""
    results = Results(study)
    ledger = results.statuses.ledger
    folders = {folder: f"{asset} {partition}".strip() for asset, partition, folder in ledger.all_built()}
    if not folders:
        raise InputError(f"{results.study.name} has nothing built in {ledger.home}. Run it first.")
    for edition in ledger.editions():
        for file, folder_name in edition.files.items():
            folders.setdefault(ledger.home / folder_name, f"{file} of edition {edition.number}")
    damaged = {folder: damage for folder in folders if (damage := _damage(folder))}
    problems = [f"{folders[folder]}: {damage} ({folder})" for folder, damage in damaged.items()]
    manifest = ledger.built("manifest", "")
    if manifest and manifest not in damaged:
        for entry in read_json(manifest / "manifest.json")["artefacts"]:
            if problem := _departure(results, entry, set(damaged)):
                problems.append(f"{entry['asset']} {entry['partition']}".strip() + f": {problem}")
    return Verification(len(folders), manifest is not None, problems)


def _damage(folder: Path) -> str | None:
    try:
        artefact = open_artefact(folder)
    except DamagedError:
        return "its record is damaged" if folder.exists() else "it is gone"
    if damage := artefact.damage(thorough=True):
        artefact.distrust()
    return damage


def _departure(results: Results, entry: dict[str, Any], damaged: set[Path]) -> str | None:
    folder = results.statuses.store.locate(Recipe.of(entry))
    if folder in damaged:
        return None  # reported already
    if folder is None or _damage(folder):
        return "the manifest lists it, but the store does not hold it whole"
    if {name: file.sha256 for name, file in open_artefact(folder).files.items()} != entry["files"]:
        return "its files are not those that the manifest lists"
    node = results.wiring.assets.get(entry["asset"], {}).get(entry["partition"])
    if entry["source"] is None or node is None:
        return None
    try:
        source = observe(results.wiring, node, results.statuses.ledger, online=False)
    except (TokenstudyError, NotAskedError) as error:
        return f"its source cannot be checked. {error}"
    return None if json_digest(source) == json_digest(entry["source"]) else "its source is not the manifest's"


def diff(study: AnyStudy, before: int = -2, after: int = -1) -> "pl.DataFrame":
    """The figures and verdicts that differ between two editions; by default the last two.

    Every table is covered. One that lists examples or items gives a count of the rows that came or went.
    """
    import polars as pl

    results = Results(study)
    if before == -2 and len(results.statuses.ledger.editions()) == 1:
        before = -1  # nothing has moved yet
    rows: list[tuple[Any, ...]] = []
    for name in dict.fromkeys(["answer", "recommendation", "verdicts", *TABLES]):  # conclusions first
        table = TABLES[name]
        frames = [
            results.table(name, n) if table.file in results.edition(n).files else table.frame() for n in (before, after)
        ]
        if table.listing:
            earlier, later = (Counter(table.frame(frame).hash_rows()) for frame in frames)
            if earlier != later:
                moved = f"{(earlier - later).total():,} went, {(later - earlier).total():,} came"
                rows.append(
                    (
                        name,
                        moved,
                        "rows",
                        *(str(len(frame)) for frame in frames),
                        float(len(frames[1]) - len(frames[0])),
                    )
                )
            continue
        old, new = map(table.figures, frames)
        for place in new | old:
            if (was := old.get(place)) != (now := new.get(place)):
                numeric = all(type(value) in (int, float) for value in (was, now))
                rows.append((name, *place, _text(was), _text(now), float(now - was) if numeric else None))  # type: ignore[operator]
    schema = {"table": str, "row": str, "column": str, "before": str, "after": str, "change": float}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _text(value: Any) -> str | None:
    return None if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Garbage:
    """A folder that `collect_garbage` would remove, with its size and the reason."""

    path: Path
    bytes: int
    why: str


def collect_garbage(
    *, remove: bool = False, keep_editions: int | None = None, only: set[Path] | None = None
) -> list[Garbage]:
    """What no study in the home refers to. It is removed only if `remove`; `only` holds that to what was shown."""
    home = home_folder()
    store = Store(home)
    try:
        with store.in_use(alone=True):
            found = _garbage(store, home, keep_editions, forget=remove)
            garbage = [item for item in found if only is None or item.path in only]
            for item in garbage if remove else ():
                if item.path.is_relative_to(store.root):
                    store.remove(item.path)
                else:
                    shutil.rmtree(item.path)
    except BlockingIOError:
        raise TokenstudyError(f"A step is running in {home}. Try again when it has finished.") from None
    return garbage


def _garbage(store: Store, home: Path, keep_editions: int | None, *, forget: bool) -> list[Garbage]:
    kept: set[Path] = set()
    for ledger in ledgers(home):
        kept.update(folder for _, _, folder in ledger.all_built())
        for age, edition in enumerate(reversed(ledger.editions())):
            if keep_editions is None or age < keep_editions:
                kept.update(home / folder for folder in edition.files.values())
            elif forget:
                ledger.forget_edition(edition)
    found = {folder: "no study refers to it" for folder in store.folders() if folder not in kept}
    for folder in sorted(store.work.glob("*")):
        resumable = any((folder / "checkpoints").glob("*"))
        found[folder] = "an interrupted step could resume from it" if resumable else "left by an interrupted step"
    return [
        Garbage(path, sum(file.stat().st_size for file in path.rglob("*") if file.is_file()), why)
        for path, why in found.items()
    ]
