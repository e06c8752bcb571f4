"""What Dagster's UI shows about an artefact. Users' text goes into plain-text and table entries, never Markdown."""

import base64
import json
from pathlib import Path
from typing import Any

import dagster as dg

from tokenstudy.inert import markdown, visible
from tokenstudy.store.artefact import Artefact

PREVIEW_ROWS = 25
MAX_CELL = 300
MAX_PLOTS = 4
MAX_PLOT_BYTES = 200_000  # each one is kept in the event log
_PLOT_TYPES = {".svg": "image/svg+xml", ".png": "image/png"}


def describe_artefact(artefact: Artefact, table: Path | None, *, built: bool) -> dict[str, dg.MetadataValue]:
    """Its summary, notices and plots, and the first rows of `table`."""
    entries = {visible(name): _entry(value) for name, value in artefact.summary.items()}
    if table:
        entries |= _preview(table)
    plots = [
        name
        for name, file in artefact.files.items()
        if Path(name).suffix in _PLOT_TYPES and file.bytes <= MAX_PLOT_BYTES
    ]
    entries |= {f"plot: {Path(name).stem}": _plot(artefact / name) for name in plots[:MAX_PLOTS]}
    if artefact.outcome.notices:
        entries["notices"] = _entry([{"notice": notice} for notice in artefact.outcome.notices])
    if artefact.outcome.unavailable:
        entries["unavailable"] = _entry(artefact.outcome.unavailable)
    return entries | {
        "folder": dg.MetadataValue.path(artefact.folder),
        "from the store": dg.MetadataValue.bool(not built),
        "seconds to build": dg.MetadataValue.float(float(artefact.seconds)),
    }


def _entry(value: Any) -> dg.MetadataValue:
    if isinstance(value, bool):
        return dg.MetadataValue.bool(value)
    if isinstance(value, int):
        return dg.MetadataValue.int(value)
    if isinstance(value, float):
        return dg.MetadataValue.float(value)
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        columns = list(dict.fromkeys(column for row in value for column in row))
        rows = [{visible(column): _cell(row.get(column)) for column in columns} for row in value[:PREVIEW_ROWS]]
        schema = dg.TableSchema([dg.TableColumn(visible(column)) for column in columns])
        return dg.MetadataValue.table([dg.TableRecord(row) for row in rows], schema)
    if isinstance(value, dict | list):
        return dg.MetadataValue.json(value)
    return dg.MetadataValue.null() if value is None else dg.MetadataValue.text(visible(str(value)))


def _cell(value: Any) -> str | int | bool | None:
    if isinstance(value, float):
        return f"{value:.6g}"
    if value is None or isinstance(value, bool | int):
        return value
    text = visible(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return text if len(text) <= MAX_CELL else text[:MAX_CELL] + "…"


def _preview(table: Path) -> dict[str, dg.MetadataValue]:
    import polars as pl

    frame = pl.read_parquet(table)
    schema = dg.TableSchema([dg.TableColumn(name, str(kind)) for name, kind in frame.schema.items()])
    return {
        "dagster/row_count": dg.MetadataValue.int(frame.height),
        "dagster/column_schema": dg.MetadataValue.table_schema(schema),
        "preview": _entry(frame.head(PREVIEW_ROWS).to_dicts()),
    }


def _plot(file: Path) -> dg.MetadataValue:
    content = base64.b64encode(file.read_bytes()).decode()
    return dg.MetadataValue.md(f"![{markdown(file.stem)}](data:{_PLOT_TYPES[file.suffix]};base64,{content})")
