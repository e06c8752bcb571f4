"""Each time a study is built to its end, its result files are recorded as an edition that stays readable."""

from pathlib import Path

from tokenstudy.orchestration.survey import Survey
from tokenstudy.orchestration.wiring import Node

LAST_ASSET = "manifest"
_DOCUMENTS = {"report": "report.html", "headline": "headline.json", LAST_ASSET: "manifest.json"}


def record_edition_if_finished(survey: Survey, node: Node) -> None:
    survey.refresh()
    if node.asset != LAST_ASSET or not survey[node].artefact:
        return
    files: dict[str, Path] = {}
    for name, asset in survey.wiring.assets.items():
        wanted = asset.declaration.table or name in _DOCUMENTS
        if wanted and (artefact := survey[asset.nodes[0]].artefact):
            tables = [file for file in artefact.files if file.endswith(".parquet") and asset.declaration.table]
            files |= dict.fromkeys([*tables, *([_DOCUMENTS[name]] if name in _DOCUMENTS else [])], artefact.folder)
    survey.ledger.add_edition(files)
