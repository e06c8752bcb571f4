"""The tokenizers, each stored with the verdicts of its gates."""

from tokenstudy.arms.kind import Kind
from tokenstudy.arms.registry import as_kind
from tokenstudy.errors import InputError
from tokenstudy.measure.gates.declared import CONVERSION, LAYOUT, SEPARATORS, SINGLE_DIGITS
from tokenstudy.measure.gates.round_trip import AVAILABLE, ROUND_TRIP, UNKNOWNS
from tokenstudy.orchestration.assets.declaration import Checked, Need, Source, Step, study_asset
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.partitions import Key, by_arm
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Workspace
from tokenstudy.study.model import Study

_IF_PROMISED = "It blocks an arm that promises a round trip, and warns about any other."
_CHECKS = [
    Checked(UNKNOWNS, f"No id is the unknown id. {_IF_PROMISED}", gate=True),
    Checked(ROUND_TRIP, f"Ids decode to exactly their source. {_IF_PROMISED}", gate=True),
    Checked(AVAILABLE, "An optional arm loads.", when=lambda study: any(arm.optional for arm in study.arms.values())),
    Checked(LAYOUT, "The pipeline and ids are as declared.", gate=True, when=lambda study: study.gates.layout),
    Checked(SINGLE_DIGITS, "Each digit is a token.", gate=True, when=lambda study: study.gates.single_digits),
    Checked(CONVERSION, "The fast tokenizer gives the same ids.", gate=True, when=lambda study: study.gates.conversion),
    Checked(
        SEPARATORS, "Separators have entries where declared.", gate=True, when=lambda study: study.gates.separators
    ),
]


def _learns_from(study: Study, ours: Key, text: Key) -> bool:
    arm = study.arms[ours["arm"]]
    return arm.learns and text["text"] == (f"arm:{ours['arm']}" if arm.train else "study")


def _reference(study: Study, name: str) -> Kind | None:
    """The arm whose layout this one must share. An asset cannot need itself, so its files are read as a source."""
    gate, arm = study.gates.layout, study.arms[name]
    if not (gate and gate.reference and arm.learns and gate.covers(name, arm)):
        return None
    reference = as_kind(study.arms[gate.reference])
    if not reference.reads_source:
        raise InputError(f"gates.layout.reference: {gate.reference!r} is not a pretrained arm. Name one that is.")
    return reference


def _outside_files(study: Study, key: Key) -> Source | None:
    arm = _reference(study, key["arm"]) or as_kind(study.arms[key["arm"]])
    return Source(arm.observe, arm.remote) if arm.reads_source else None


@study_asset(
    stage="tokenizers",
    partitions=by_arm,
    needs=[Need("training_text", where=_learns_from), Need("held_out")],
    checks=_CHECKS,
    source=_outside_files,
)
def tokenizer(study: Study, key: Key, inputs: Inputs) -> Step:
    """An arm's tokenizer, trained or copied, and its gates. A failed blocking gate stops all that builds on the arm."""
    name = key["arm"]
    arm, reference = as_kind(study.arms[name]), _reference(study, name)
    gates = study.gates.of_arm(name, arm)
    has_separators = gates.separators is not None and name in gates.separators.present_in

    def build(work: Workspace) -> Outcome:
        from tokenstudy.corpora.documents import DOCUMENTS
        from tokenstudy.corpora.held_out import SAMPLE
        from tokenstudy.measure.gates.arm import ArmJob, make_and_gate

        text = inputs.one("training_text") / DOCUMENTS if arm.learns else None
        sample = inputs.one("held_out") / SAMPLE
        try:
            return make_and_gate(ArmJob(arm, gates, has_separators, text, sample, inputs.source, reference), work.out)
        except InputError as error:
            raise InputError(f"arms.{name}: {error}") from error

    settings = {
        "arm": arm.settings(),
        "gates": gates.settings(),
        "has_separators": has_separators,
        "reference": reference and reference.settings(),
    }
    return Step(build, settings, arm.libraries)
