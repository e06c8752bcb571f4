"""Keeps the hypotheses as they stood when a study's first results appeared, so that later edits can be shown."""

from typing import Any

from tokenstudy.store.hashing import json_digest
from tokenstudy.store.ledger import Ledger
from tokenstudy.study.hypotheses import HypothesisSpec, judging_order
from tokenstudy.study.model import Study

_NOTE = "registered"
_FIRST_RESULTS = "token_counts"  # every endpoint can be worked out from these


def _definitions(study: Study) -> dict[str, Any]:
    return {name: hypothesis.settings() | _baseline(study, hypothesis) for name, hypothesis in study.hypotheses.items()}


def _baseline(study: Study, hypothesis: HypothesisSpec) -> dict[str, str | None]:
    """Another baseline moves an endpoint as surely as an edit to the endpoint does."""
    read = (
        each.measure == "tax_ratio" or (each.measure == "tax" and not each.against)
        for each in hypothesis.endpoints.values()
    )
    return {"the atlas's baseline": study.baseline if any(read) else None}


def note_first_results(study: Study, ledger: Ledger, asset: str) -> None:
    """Record the hypotheses if `asset` holds the study's first results. They are recorded only once."""
    if asset == _FIRST_RESULTS and ledger.note(_NOTE) is None:
        ledger.set_note(_NOTE, _definitions(study))


def edits(study: Study, ledger: Ledger) -> dict[str, str]:
    """What happened, after results existed, to each hypothesis that is not as it was registered."""
    registered, current = ledger.note(_NOTE), _definitions(study)
    if registered is None:
        return {}
    found = {name: "removed after results existed" for name in registered if name not in current}
    for name, definition in current.items():
        if name not in registered:
            found[name] = "added after results existed"
        elif changed := [
            k for k in registered[name] if json_digest(registered[name][k]) != json_digest(definition.get(k))
        ]:
            found[name] = f"edited after results existed: {', '.join(changed)}"
    for name in judging_order(study.hypotheses):
        if edited := [other for other in study.hypotheses[name].builds_on if other in found]:
            found.setdefault(name, f"reads the verdict of {', '.join(edited)}, which changed after results existed")
    return found
