"""Keeps the hypotheses as they stood when a study's first results appeared, so that later edits can be shown."""

from typing import Any

from tokenstudy.store.hashing import json_digest
from tokenstudy.store.ledger import Ledger
from tokenstudy.study.model import Study

_NOTE = "registered"
_FIRST_RESULTS = "token_counts"  # every endpoint can be worked out from these


def _definitions(study: Study) -> dict[str, Any]:
    return {name: hypothesis.settings() for name, hypothesis in study.hypotheses.items()}


def note_first_results(study: Study, ledger: Ledger, asset: str) -> None:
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
    return found
