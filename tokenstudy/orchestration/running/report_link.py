"""What the `report` asset's events say, and the address at which `tokenstudy ui` serves a report."""

from tokenstudy.store.artefact import Artefact

REPORT_ASSET, REPORT_FILE = "report", "report.html"
# The names of metadata entries.
ANSWER, LINK, WHY_NOT = "recommendation", "open the report", "why there is no report"
ROUTE = "/reports/{folder}"


def report_address(report: Artefact) -> str:
    """With no host, so that the browser asks whichever it reached the UI by, such as a forwarded port."""
    return ROUTE.format(folder=report.folder.name)
