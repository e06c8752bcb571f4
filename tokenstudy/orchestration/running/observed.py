"""The observable assets at the head of the graph. Their versions make the web UI show an edit as stale.

Dagster does not know the store's fingerprints, and its `code_version` would stale every partition of an asset at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tokenstudy.errors import TokenstudyError
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.orchestration.planning.sources import NotAskedError, observe
from tokenstudy.orchestration.planning.wiring import Wiring
from tokenstudy.store.hashing import json_digest
from tokenstudy.store.home import home_folder
from tokenstudy.store.ledger import Ledger
from tokenstudy.study.model import Study


@dataclass(frozen=True)
class Observed:
    name: str
    feeds: str  # the asset whose partitions it shares
    description: str
    settings: Callable[[Study, Key], Any]

    def versions(self, wiring: Wiring) -> dict[str, str]:
        """By partition. One whose source cannot be observed just now is left out, so it keeps its last version."""
        ledger, versions = Ledger(home_folder(), wiring.study.name), {}
        for node in wiring.assets[self.feeds].nodes:
            try:
                source = observe(wiring, node, ledger, online=False)
            except (TokenstudyError, NotAskedError):
                continue
            versions[node.key.name] = json_digest([self.settings(wiring.study, node.key), source])[:20]
        return versions


def _mixture(study: Study, key: Key) -> Any:
    _, _, arm = key["text"].partition(":")
    train = study.arms[arm].train if arm else study.train
    return train and train.settings()


def _arm(study: Study, key: Key) -> Any:
    arm = study.arms[key["arm"]]
    return [arm.settings(), study.gates.of_arm(key["arm"], arm).settings()]


OBSERVED = (
    Observed(
        "corpus_source",
        "corpus",
        "Each corpus's files or hub revision, and how the study file says to read them.",
        lambda study, key: study.corpora[key["corpus"]].settings(),
    ),
    Observed(
        "task_source",
        "task",
        "Each task's files, and how the study file says to read and split them.",
        lambda study, key: study.tasks[key["task"]].row_settings(),
    ),
    Observed("mixture_settings", "training_text", "Each training mixture as the study file has it.", _mixture),
    Observed(
        "arm_settings",
        "tokenizer",
        "Each arm as the study file has it, with the files of a pretrained one.",
        _arm,
    ),
)
