"""Which corpora the measuring assets read, and how they find them among their inputs."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tokenstudy.orchestration.assets.declaration import Need
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.study.model import Study
from tokenstudy.study.text import HELD_OUT

if TYPE_CHECKING:
    from tokenstudy.analysis.atlas.table import Measurements

Choice = Callable[[Study], list[str]]


def atlas_corpora(study: Study) -> list[str]:
    return study.atlas_corpora


def audited_corpora(study: Study) -> list[str]:
    return list(dict.fromkeys([*study.audit_corpora, *(study.audits.parallel or ())]))


def hypothesis_corpora(study: Study) -> list[str]:
    endpoints = (endpoint for spec in study.hypotheses.values() for endpoint in spec.endpoints.values())
    return list(dict.fromkeys(corpus for endpoint in endpoints for corpus in endpoint.corpora))


def counted_corpora(study: Study) -> list[str]:
    """Every corpus that some measure is taken on, in the study's order."""
    wanted = {*atlas_corpora(study), *audited_corpora(study), *hypothesis_corpora(study), *study.atlas.recorded}
    return [name for name in (*study.corpora, HELD_OUT) if name in wanted]


def texts_of(choose: Choice) -> list[Need]:
    return [
        Need("corpus", where=lambda study, ours, theirs: theirs["corpus"] in choose(study), partial=True),
        Need("held_out", where=lambda study, ours, theirs: HELD_OUT in choose(study)),
    ]


def profiles_of(choose: Choice) -> Need:
    return Need("corpus_profile", where=lambda study, ours, theirs: theirs["corpus"] in choose(study), partial=True)


def document_files(inputs: Inputs, names: Sequence[str]) -> dict[str, Path]:
    """The documents of those `names` that are available."""
    from tokenstudy.corpora.documents import DOCUMENTS

    artefacts = {**inputs.by("corpus", "corpus"), HELD_OUT: inputs.maybe("held_out")}
    return {name: artefact / DOCUMENTS for name in names if (artefact := artefacts.get(name))}


def left_out(inputs: Inputs, asset: str, axis: str) -> dict[str, str]:
    return {key[axis]: reason for key, reason in inputs.left_out(asset).items()}


def by_counted_corpus(study: Study) -> list[Key]:
    return [Key(corpus=name) for name in counted_corpora(study)]


def sampling(study: Study) -> dict[str, object]:
    """The settings behind `measurements`."""
    return {"baseline": study.baseline, "resamples": study.atlas.resamples, "seed": study.atlas.seed}


def measurements(
    study: Study, inputs: Inputs, names: Sequence[str], recounted: Mapping[str, Path] | None = None
) -> "Measurements":
    """The inputs' counts on the corpora `names`. The folders in `recounted` stand in for those arms' stored counts."""
    from tokenstudy.analysis.atlas.table import Measurements
    from tokenstudy.measure.counts import read_counts
    from tokenstudy.measure.profile import Profile

    profiles = inputs.by("corpus_profile", "corpus")
    sizes = {name: Profile(profiles[name].folder).size for name in names if name in profiles}
    folders = {arm: artefact.folder for arm, artefact in inputs.by("token_counts", "arm").items()}
    counts = {arm: read_counts(folder, sizes) for arm, folder in {**folders, **(recounted or {})}.items()}
    return Measurements(sizes, counts, study.baseline, study.atlas.resamples, study.atlas.seed)
