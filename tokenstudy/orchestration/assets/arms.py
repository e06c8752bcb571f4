"""The tokenizers, each stored with the verdicts of its gates."""

from typing import Any

import dagster as dg

from tokenstudy import plugins
from tokenstudy.arms.kind import Kind
from tokenstudy.arms.registry import KINDS, as_kind
from tokenstudy.errors import InputError
from tokenstudy.measure.gates.declared import CONVERSION, LAYOUT, REFERENCE, SEPARATORS, SINGLE_DIGITS
from tokenstudy.measure.gates.round_trip import AVAILABLE, ROUND_TRIP, UNKNOWNS
from tokenstudy.orchestration.assets.declaration import Source, only_if, study_asset, where
from tokenstudy.orchestration.assets.partitions import Key, by_arm
from tokenstudy.orchestration.assets.step import Step
from tokenstudy.store.outcome import Outcome
from tokenstudy.study.model import Study

_IF_PROMISED = "It blocks an arm that promises a round trip, and warns about any other."


def _gate(name: str, description: str, section: str | None = None) -> dg.AssetCheckSpec:
    """`section` is the key under `gates` that declares it."""
    metadata = only_if(lambda study: section is None or getattr(study.gates, section))
    return dg.AssetCheckSpec(name, asset="tokenizer", description=description, blocking=True, metadata=metadata)


def added_kinds(step: Step) -> dict[str, str]:
    """The version of the package that adds the kind of this partition's arm, whose code cuts its text."""
    arms = [step.key["arm"]] if "arm" in step.key else step.by("tokenizer", "arm")
    return plugins.versions(plugins.ARMS, {step.study.arms[arm].kind for arm in arms} - KINDS.built_in.keys())


def _learns_from(study: Study, ours: Key, text: Key) -> bool:
    arm = study.arms[ours["arm"]]
    return arm.learns and text["text"] == (f"arm:{ours['arm']}" if arm.train else "study")


OWN_TRAINING_TEXT = dg.AssetDep("training_text", metadata=where(_learns_from))


def parallel_corpora(study: Study, ours: Key) -> list[str]:
    """Those that this partition's arm reads row for row."""
    return as_kind(study.arms[ours["arm"]]).parallel_corpora


IF_PARALLEL = where(lambda study, ours, _: bool(parallel_corpora(study, ours)))


def parallel_text(step: Step) -> dict[str, list[str]]:
    """The rows of those corpora that may be learned from."""
    from tokenstudy.corpora.documents import DOCUMENTS
    from tokenstudy.corpora.parallel import aligned_rows
    from tokenstudy.tasks.splits import SET_ASIDE, TEST

    if not (names := parallel_corpora(step.study, step.key)):
        return {}
    corpora, held = step.by("corpus", "corpus"), step.one("held_out") / DOCUMENTS
    tests = [task / (SET_ASIDE if SET_ASIDE in task.files else TEST) for task in step.each("task").values()]
    return aligned_rows(
        {name: corpora[name] / DOCUMENTS for name in names}, held, tests, near=step.study.near_duplicates != "keep"
    )


def _reference(study: Study, name: str) -> Kind | None:
    """The arm whose layout this one must share. An asset cannot need itself, so its files are read as a source."""
    gate, arm = study.gates.layout, study.arms[name]
    if not (gate and gate.reference and arm.learns and gate.covers(name, arm)):
        return None
    reference = as_kind(study.arms[gate.reference])
    if reference.learns or not reference.reads_source:
        raise InputError(f"gates.layout.reference: {gate.reference!r} is not a pretrained arm. Name one that is.")
    return reference


def _outside_files(step: Step) -> Source | None:
    own, reference = as_kind(step.study.arms[step.key["arm"]]), _reference(step.study, step.key["arm"])
    if reference and own.reads_source:
        remote = [own.remote, reference.remote] if own.remote or reference.remote else None
        return Source(lambda: own.observe() | {REFERENCE: reference.observe()}, remote)
    arm = reference or own
    return Source(arm.observe, arm.remote) if arm.reads_source else None


def _settings(step: Step) -> dict[str, Any]:
    name, arm = step.key["arm"], step.study.arms[step.key["arm"]]
    gates, reference = step.study.gates.of_arm(name, arm), _reference(step.study, name)
    return {
        "arm": arm.settings(),
        "gates": gates.settings(),
        "has_separators": gates.separators is not None and name in gates.separators.present_in,
        "reference": reference and reference.settings(),
    } | ({"near_duplicates": step.study.near_duplicates} if as_kind(arm).parallel_corpora else {})


@study_asset(
    "tokenizer",
    version=1,
    stage="tokenizers",
    partitions=by_arm,
    deps=[
        OWN_TRAINING_TEXT,
        "held_out",
        dg.AssetDep("corpus", metadata=where(lambda study, ours, its: its["corpus"] in parallel_corpora(study, ours))),
        dg.AssetDep("task", metadata=IF_PARALLEL),
    ],
    check_specs=[
        _gate(UNKNOWNS, f"No id is the unknown id. {_IF_PROMISED}"),
        _gate(ROUND_TRIP, f"Ids decode to exactly their source. {_IF_PROMISED}"),
        dg.AssetCheckSpec(
            AVAILABLE,
            asset="tokenizer",
            description="An optional arm loads.",
            metadata=only_if(lambda study: any(arm.optional for arm in study.arms.values())),
        ),
        _gate(LAYOUT, "The pipeline and ids are as declared.", "layout"),
        _gate(SINGLE_DIGITS, "Each digit is a token.", "single_digits"),
        _gate(CONVERSION, "The fast tokenizer gives the same ids.", "conversion"),
        _gate(SEPARATORS, "Separators have entries where declared.", "separators"),
    ],
    settings=_settings,
    libraries=lambda step: as_kind(step.study.arms[step.key["arm"]]).libraries,
    plugins=added_kinds,
    source=_outside_files,
    observed_as=dg.AssetSpec("arm_settings", description="Each arm as written, with the files of a pretrained one."),
)
def tokenizer(step: Step) -> Outcome:
    """An arm's tokenizer, trained or copied, and its gates. A failed blocking gate stops all that builds on the arm."""
    from tokenstudy.corpora.documents import DOCUMENTS
    from tokenstudy.corpora.held_out import SAMPLE
    from tokenstudy.measure.gates.arm import ArmJob, make_and_gate

    study, name, arm = step.study, step.key["arm"], step.study.arms[step.key["arm"]]
    text, sample = step.one("training_text") / DOCUMENTS if arm.learns else None, step.one("held_out") / SAMPLE
    gates, separators = study.gates.of_arm(name, arm), step.settings["has_separators"]
    try:
        job = ArmJob(arm, text, sample, gates, separators, step.source, _reference(study, name), parallel_text(step))
        return make_and_gate(job, step.out)
    except InputError as error:
        raise InputError(f"arms.{name}: {error}") from error
