"""Which corpora the measuring assets read, and how they find them among their step."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenstudy.orchestration.assets.declaration import PARTIAL, Dep, where
from tokenstudy.orchestration.assets.step import Step
from tokenstudy.store.artefact import Artefact
from tokenstudy.study.model import Study
from tokenstudy.study.text import HELD_OUT

if TYPE_CHECKING:
    from tokenstudy.analysis.atlas.table import Measurements

Choice = Callable[[Study], list[str]]
# Deps on the documents of the corpus that a partition is named after.
OWN_TEXT: list[str | Dep] = [
    "corpus",
    Dep("scored_text", metadata=where(lambda study, ours, theirs: ours["corpus"] == HELD_OUT)),
]


def atlas_corpora(study: Study) -> list[str]:
    """Those that the atlas measures."""
    return study.atlas_corpora


def audited_corpora(study: Study) -> list[str]:
    """Those that an audit reads, parallel ones included."""
    return list(dict.fromkeys([*study.audit_corpora, *(study.audits.parallel or ())]))


def hypothesis_corpora(study: Study) -> list[str]:
    """Those that an endpoint names."""
    endpoints = (endpoint for spec in study.hypotheses.values() for endpoint in spec.endpoints.values())
    return list(dict.fromkeys(corpus for endpoint in endpoints for corpus in endpoint.corpora))


def counted_corpora(study: Study) -> list[str]:
    """Every corpus that some measure is taken on, in the study's order."""
    wanted = {*atlas_corpora(study), *audited_corpora(study), *hypothesis_corpora(study), *study.atlas.recorded}
    return [name for name in (*study.corpora, HELD_OUT) if name in wanted]


def texts_of(choose: Choice) -> list[Dep]:
    """Deps on the documents of the chosen corpora."""
    return [
        Dep("corpus", metadata=PARTIAL | where(lambda study, _, theirs: theirs["corpus"] in choose(study))),
        Dep("scored_text", metadata=PARTIAL | where(lambda study, ours, theirs: HELD_OUT in choose(study))),
    ]


def profiles_of(choose: Choice) -> Dep:
    """A dep on the profiles of the chosen corpora."""
    return Dep("corpus_profile", metadata=texts_of(choose)[0].metadata)


def texts(step: Step, names: Sequence[str]) -> dict[str, Artefact]:
    """The artefacts of those corpora among `names` that are available."""
    artefacts = {**step.by("corpus", "corpus"), HELD_OUT: step.maybe("scored_text")}
    return {name: artefact for name in names if (artefact := artefacts.get(name))}


def document_files(step: Step, names: Sequence[str]) -> dict[str, Path]:
    """The documents of those `names` that are available."""
    from tokenstudy.corpora.documents import DOCUMENTS

    return {name: artefact / DOCUMENTS for name, artefact in texts(step, names).items()}


def sampling(study: Study) -> dict[str, Any]:
    """The settings behind `measurements`."""
    return {"baseline": study.baseline, "resamples": study.atlas.resamples, "seed": study.atlas.seed}


def measurements(step: Step, names: Sequence[str], recounted: Mapping[str, Path] | None = None) -> "Measurements":
    """The inputs' counts on the corpora `names`. The folders in `recounted` stand in for those arms' stored counts."""
    from tokenstudy.analysis.atlas.table import Measurements
    from tokenstudy.measure.counts import read_counts
    from tokenstudy.measure.profile import Profile

    profiles = step.by("corpus_profile", "corpus")
    sizes = {name: Profile(profiles[name].folder).size for name in names if name in profiles}
    folders = {arm: artefact.folder for arm, artefact in step.by("token_counts", "arm").items()}
    counts = {arm: read_counts(folder, sizes) for arm, folder in {**folders, **(recounted or {})}.items()}
    return Measurements(sizes, counts, **sampling(step.study))
