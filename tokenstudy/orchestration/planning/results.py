"""Reads what a study has built, and refuses what is out of date, damaged or stopped by a gate."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tokenstudy.arms.studies import load_study
from tokenstudy.errors import DamagedError, InputError, TokenstudyError
from tokenstudy.orchestration.planning.staleness import State, Statuses, Stop
from tokenstudy.orchestration.planning.wiring import Wiring
from tokenstudy.store.artefact import Artefact, open_artefact
from tokenstudy.store.ledger import Edition
from tokenstudy.study.model import Study
from tokenstudy.study.problems import nearest

if TYPE_CHECKING:
    import polars as pl


class Results:
    def __init__(self, study: Study | str | Path) -> None:
        self.study = load_study(study)
        self.wiring = Wiring(self.study)

    @cached_property
    def statuses(self) -> Statuses:
        return Statuses(self.wiring)

    def artefact(self, asset: str, partition: str = "") -> Artefact:
        name = self.study.name
        if asset not in self.wiring.assets:
            raise InputError(f"{name} has no asset {asset!r}. {nearest(asset, self.wiring.assets)}")
        if partition not in (keys := self.wiring.assets[asset].keys):
            raise InputError(f"{name} has no {asset} {partition!r}. {nearest(partition, keys)}")
        node = self.wiring.node(asset, partition)
        status = self.statuses[node]
        if status.stop in (Stop.GATE, Stop.ERROR):
            raise TokenstudyError(f"{name}: {node} is {status.state}: {status.reason}")
        if status.stop:
            raise InputError(f"{name}: {node} cannot be used: {status.reason}")
        if status.artefact is None:
            earlier = " `--edition` shows earlier results." if status.state is State.STALE and not partition else ""
            raise InputError(f"{name}: {node} is {status.state} ({status.reason}). Run the study first.{earlier}")
        return _whole(status.artefact)

    def table(self, name: str, edition: int | None = None) -> "pl.DataFrame":
        """The table as the study stands now, or as it was in an earlier edition."""
        import polars as pl

        file = f"{name}.parquet"
        if edition is not None:
            files = self.edition(edition).files
            if file not in files:
                tables = [Path(other).stem for other in files if other.endswith(".parquet")]
                raise InputError(f"Edition {edition} has no table {name!r}. {nearest(name, tables)}")
            return pl.read_parquet(_whole(open_artefact(self.statuses.ledger.home / files[file])) / file)
        owners = self.tables()
        if name not in owners:
            raise InputError(f"{self.study.name} has no table {name!r}. {nearest(name, owners)}")
        return pl.read_parquet(self.artefact(owners[name]) / file)

    def tables(self) -> dict[str, str]:
        """Each table's name, with the asset that writes it."""
        owners: dict[str, str] = {}
        for name, asset in self.wiring.assets.items():
            if asset.declaration.table:
                built = self.statuses[asset.nodes[0]].previous
                beside = [Path(file).stem for file in built.files if file.endswith(".parquet")] if built else []
                owners |= dict.fromkeys([name, *beside], name)
        return dict(sorted(owners.items()))

    def edition(self, number: int) -> Edition:
        """By its number, or counted back from the latest, which is -1."""
        editions = self.statuses.ledger.editions()
        for position, edition in enumerate(editions, start=-len(editions)):
            if number in (edition.number, position):
                return edition
        known = ", ".join(str(edition.number) for edition in editions) or "none, as it has never been run to its end"
        raise InputError(f"{self.study.name} has no edition {number}. Its editions: {known}.")


def _whole(artefact: Artefact) -> Artefact:
    if damage := artefact.damage(thorough=True):
        artefact.distrust()
        raise DamagedError(f"{artefact.folder} is damaged: {damage}. Run the study to build it again.")
    return artefact
