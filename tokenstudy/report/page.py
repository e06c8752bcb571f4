"""Writes the report: one HTML file that needs nothing else, and its plots and tables as files beside it."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tokenstudy.analysis.decision.weights import Corpora
from tokenstudy.report.blocks import Section, plots_in
from tokenstudy.report.findings import find
from tokenstudy.report.sections import adaptation, cost, decision, lengths, models, records, scale
from tokenstudy.report.templating import template
from tokenstudy.store.files import write_atomically, write_json
from tokenstudy.tables import formats
from tokenstudy.tables.lookup import Tables

# A longer table is inside the page as CSV alone, which keeps the page small enough to mail.
MAX_TYPESET_ROWS = 500

_FORMATS = {
    "CSV": ("csv", "text/csv", formats.to_csv),
    "Markdown": ("md", "text/markdown", formats.to_markdown),
    "LaTeX": ("tex", "application/x-tex", formats.to_latex),
}


@dataclass(frozen=True)
class Subject:
    """What the report says about the study that its tables do not. Intervals cover `1 - alpha`."""

    name: str
    description: str
    alpha: float
    withheld: Mapping[str, str]  # table -> why a gate kept it from being built
    cost_corpora: Corpora


@dataclass(frozen=True)
class Download:
    """A link to one table in one format. `address` is a `data:` URL, so it works offline."""

    label: str
    file: str
    address: str


def sections_of(tables: Tables, alpha: float) -> list[Section]:
    """Those that have something to show, in the page's order."""
    sections = [
        decision.standings(tables),
        adaptation.adaptation(tables),
        adaptation.entries(tables),
        decision.hypotheses(tables),
        decision.comparisons(tables, alpha),
        scale.ladder(tables),
        scale.at_scale(tables),
        decision.sweeps(tables),
        scale.other_text(tables),
        scale.robustness(tables),
        cost.atlas(tables),
        lengths.lengths(tables),
        cost.token_gap(tables),
        cost.cuts(tables),
        models.screen(tables),
        models.pretraining(tables),
        models.probe(tables),
        models.predictors(tables),
        models.conditions(tables),
        cost.audits(tables),
        records.records(tables),
    ]
    return [section for section in sections if section.blocks]


def write_report(subject: Subject, tables: Tables, folder: Path) -> list[str]:
    """Returns the findings, which are also in findings.json."""
    findings = find(tables, subject.withheld, subject.alpha, subject.cost_corpora)
    sections = sections_of(tables, subject.alpha)
    for section in sections:
        for plot in plots_in(section.blocks):
            write_atomically(folder / "plots" / f"{plot.name}.svg", plot.svg.encode())
    downloads = {
        name: (len(frame), _export(name, frame, folder / "tables"))
        for name, frame in tables.items()
        if name != "cuts"  # a row for each token; the page shows them whole
    }
    page = template("report.html").render(subject=subject, findings=findings, sections=sections, downloads=downloads)
    write_atomically(folder / "report.html", page.encode())
    write_json(folder / "findings.json", findings.paragraphs)
    return findings.paragraphs


def _export(name: str, frame: pl.DataFrame, folder: Path) -> list[Download]:
    downloads = []
    for label, (suffix, media_type, convert) in _FORMATS.items():
        # Without a byte order mark, Excel reads a CSV file in the system's code page.
        file, text = f"{name}.{suffix}", "\ufeff" * (suffix == "csv") + convert(frame)
        write_atomically(folder / file, text.encode())
        if suffix == "csv" or len(frame) <= MAX_TYPESET_ROWS:
            content = base64.b64encode(text.encode()).decode()
            downloads.append(Download(label, file, f"data:{media_type};charset=utf-8;base64,{content}"))
    return downloads
