"""Each time a study is built to its end, its result files are recorded as an edition that stays readable."""

from pathlib import Path

from tokenstudy.orchestration.planning.staleness import Statuses
from tokenstudy.orchestration.planning.wiring import Node

LAST_ASSET = "manifest"
_DOCUMENTS = {"report": "report.html", "headline": "headline.json", LAST_ASSET: "manifest.json"}


def record_edition_if_finished(statuses: Statuses, node: Node) -> None:
    statuses.refresh()
    if node.asset != LAST_ASSET or not statuses[node].artefact:
        return
    files: dict[str, Path] = {}
    for name, asset in statuses.wiring.assets.items():
        wanted = asset.declaration.table or name in _DOCUMENTS
        if wanted and (artefact := statuses[asset.nodes[0]].artefact):
            tables = [file for file in artefact.files if file.endswith(".parquet") and asset.declaration.table]
            files |= dict.fromkeys([*tables, *([_DOCUMENTS[name]] if name in _DOCUMENTS else [])], artefact.folder)
    statuses.ledger.add_edition(files)
