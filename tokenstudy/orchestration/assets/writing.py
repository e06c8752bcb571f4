"""How a step writes a result table."""

from collections.abc import Iterable, Mapping
from typing import Any

from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.store.store import Workspace


def write_table(work: Workspace, name: str, rows: Iterable[Mapping[str, Any]], columns: Mapping[str, Any]) -> None:
    import polars as pl

    pl.DataFrame([dict(row) for row in rows], columns).write_parquet(work / f"{name}.parquet")


def write_stacked(
    work: Workspace, name: str, inputs: Inputs, asset: str, file: str, columns: Mapping[str, Any]
) -> None:
    """`file` from every partition of `asset` as one table, which keeps its columns when there is none."""
    import polars as pl

    frames = [pl.DataFrame(schema=columns), inputs.stacked(asset, file)]
    pl.concat(frames, how="diagonal_relaxed").write_parquet(work / f"{name}.parquet")
