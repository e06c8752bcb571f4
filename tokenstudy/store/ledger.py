"""What one study has built: pointers into the store, failures, and the last answers of remote sources.

The ledger is never a cache. An artefact is fresh only when its fingerprint is the one that the study asks for now; the
ledger says whether it was ever built, what it replaced, and what `gc` must keep.
"""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from tokenstudy.store.files import read_json, write_json
from tokenstudy.store.hashing import json_digest

_WHOLE = "_"  # the file name for an asset without partitions; no partition key starts with it


@dataclass(frozen=True)
class Failure:
    """Why a partition's last attempt failed. It counts only while the fingerprint is still the one asked for."""

    fingerprint: str
    message: str
    bad_input: bool


@dataclass(frozen=True)
class Edition:
    """One finished set of results."""

    number: int
    finished: str
    files: dict[str, str]  # file name, such as atlas.parquet -> its artefact's folder, relative to the home


def ledgers(home: Path) -> list["Ledger"]:
    """One for each study that has records in this home, in order of name."""
    return [Ledger(home, folder.name) for folder in sorted((home / "studies").glob("*")) if folder.is_dir()]


class Ledger:
    """One study's records, as small JSON files. An asset without partitions has the partition `""`."""

    def __init__(self, home: Path, study: str) -> None:
        self.home = home
        self.study = study
        self.folder = home / "studies" / study

    def lock(self, purpose: str) -> BaseFileLock:
        """A lock between processes, one for each study and `purpose`."""
        return FileLock(self.folder / f".{purpose}.lock")

    def note(self, name: str) -> Any:
        """A small JSON record, or None. One that cannot be read counts as absent, and is written again."""
        try:
            return read_json(self.folder / f"{name}.json")
        except (FileNotFoundError, ValueError):
            return None

    def set_note(self, name: str, value: Any) -> None:
        """None removes the record. An unchanged one is not written again."""
        if value is None:
            (self.folder / f"{name}.json").unlink(missing_ok=True)
        elif value != self.note(name):
            write_json(self.folder / f"{name}.json", value)

    def built(self, asset: str, partition: str) -> Path | None:
        """The folder of the artefact that this partition had last."""
        pointer = self.note(f"built/{asset}/{partition or _WHOLE}")
        return self.home / pointer["folder"] if pointer else None

    def set_built(self, asset: str, partition: str, folder: Path | None) -> None:
        """Point this partition at an artefact's folder, or with None at nothing."""
        pointer = {"folder": folder.relative_to(self.home).as_posix()} if folder else None
        self.set_note(f"built/{asset}/{partition or _WHOLE}", pointer)

    def all_built(self) -> Iterator[tuple[str, str, Path]]:
        """The asset, partition and folder of every pointer, also those that the study no longer has."""
        for pointer in sorted(self.folder.glob("built/*/*.json")):
            asset, partition = pointer.parent.name, "" if pointer.stem == _WHOLE else pointer.stem
            if folder := self.built(asset, partition):
                yield asset, partition, folder

    def failure(self, asset: str, partition: str) -> Failure | None:
        """The partition's recorded failure, or None."""
        record = self.note(f"failed/{asset}/{partition or _WHOLE}")
        return Failure(**record) if record else None

    def set_failure(self, asset: str, partition: str, failure: Failure | None) -> None:
        """None clears it, so that the partition may be tried again."""
        self.set_note(f"failed/{asset}/{partition or _WHOLE}", asdict(failure) if failure else None)

    def answer(self, question: Any) -> dict[str, Any] | None:
        """The last `{"question", "answer"}` from a remote source."""
        return self.note(f"remote/{json_digest(question)[:20]}")

    def set_answer(self, question: Any, answer: Any) -> None:
        """Keep what a remote source said. It stands until the source is asked again."""
        self.set_note(f"remote/{json_digest(question)[:20]}", {"question": question, "answer": answer})

    def editions(self) -> list[Edition]:
        """The finished sets of results, oldest first."""
        records = (self.note(f"editions/{path.stem}") for path in self.folder.glob("editions/*.json"))
        return sorted((Edition(**record) for record in records if record), key=lambda edition: edition.number)

    def forget_edition(self, edition: Edition) -> None:
        """Remove its record only. Its artefacts stay until `gc` finds that nothing refers to them."""
        self.set_note(f"editions/{edition.number}", None)

    def add_edition(self, folders: dict[str, Path]) -> None:
        """Record finished results, unless they are the latest already, and point `latest/` at their files."""
        files = {name: folder.relative_to(self.home).as_posix() for name, folder in folders.items()}
        with self.lock("editions"):
            editions = self.editions()
            if not editions or editions[-1].files != files:
                number = editions[-1].number + 1 if editions else 1
                finished = datetime.now(UTC).isoformat(timespec="seconds")
                self.set_note(f"editions/{number}", asdict(Edition(number, finished, files)))
            self.latest.mkdir(exist_ok=True)
            for link in self.latest.iterdir():
                if link.is_symlink():
                    link.unlink()
            for name, folder in folders.items():
                (self.latest / name).unlink(missing_ok=True)
                (self.latest / name).symlink_to(os.path.relpath(folder / name, self.latest))

    @property
    def latest(self) -> Path:
        """The folder of links to the newest edition's files."""
        return self.folder / "latest"
