"""The upstream artefacts that one partition is planned and built from."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.store.artefact import Artefact

if TYPE_CHECKING:
    import polars as pl


@dataclass
class Inputs:
    artefacts: dict[str, dict[Key, Artefact]] = field(default_factory=dict)
    stopped: dict[str, dict[Key, str]] = field(default_factory=dict)
    outdated: set[tuple[str, Key]] = field(default_factory=set)  # consulted inputs that are about to be rebuilt
    source: Any = None  # what the partition's `Source` last observed

    def each(self, asset: str) -> dict[Key, Artefact]:
        """In the study's order. Empty when the study does not have the asset."""
        return self.artefacts.get(asset, {})

    def one(self, asset: str) -> Artefact:
        (artefact,) = self.each(asset).values()
        return artefact

    def maybe(self, asset: str) -> Artefact | None:
        return self.one(asset) if self.each(asset) else None

    def by(self, asset: str, axis: str) -> dict[Any, Artefact]:
        return {key[axis]: artefact for key, artefact in self.each(asset).items()}

    def left_out(self, asset: str) -> dict[Key, str]:
        """The partitions that a gate stopped or that are unavailable, with the reason."""
        return self.stopped.get(asset, {})

    def stacked(self, asset: str, file: str) -> "pl.DataFrame":
        """`file` from every partition that has it, under columns for the partition's axes."""
        import polars as pl

        frames = [
            pl.read_parquet(artefact / file).select(
                *(
                    pl.lit(value, pl.Int64 if isinstance(value, int) else pl.String).alias(a)
                    for a, value in key.items()
                ),
                pl.all(),
            )
            for key, artefact in self.each(asset).items()
            if file in artefact.files
        ]
        return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()
