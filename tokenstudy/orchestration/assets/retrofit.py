"""The retrofit: can an encoder that was pretrained on subwords be made to read characters?"""

from typing import TYPE_CHECKING

from tokenstudy.modelling.encoder_source import is_folder, observe_encoder
from tokenstudy.orchestration.assets.declaration import Need, Source, Step, study_asset
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.orchestration.assets.training import MODEL_LIBRARIES
from tokenstudy.orchestration.assets.tuning import VARIED_ANSWERS, question_settings, tasks_of
from tokenstudy.orchestration.assets.writing import write_table
from tokenstudy.store.files import read_json, write_json
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Workspace
from tokenstudy.study.model import Study
from tokenstudy.study.training import NATIVE, SPACED, RetrofitSpec
from tokenstudy.training.runs import FinetuneRun

if TYPE_CHECKING:
    from tokenstudy.training.encoders import Encoder

# What was observed of the encoder. As a file of retrofit_tokens, it puts the weights in each model's fingerprint.
ENCODER = "encoder.json"


def _spec(study: Study) -> RetrofitSpec:
    assert study.retrofit
    return study.retrofit


def by_task_and_variant(study: Study) -> list[Key]:
    tasks = tasks_of(study, study.retrofit) if study.retrofit else []
    return [Key(task=task, variant=variant) for task in tasks for variant in (NATIVE, SPACED)]


def by_retrofit_run(study: Study) -> list[Key]:
    return [Key(**key, seed=seed) for key in by_task_and_variant(study) for seed in _spec(study).seeds]


def _encoder_source(study: Study, key: Key) -> Source:
    spec = _spec(study)
    remote = None if is_folder(spec) else [spec.encoder, spec.revision, spec.optional]
    return Source(lambda: observe_encoder(spec), remote)


def _encoder(study: Study, observed: dict[str, str]) -> "Encoder":
    from tokenstudy.training.encoders import Encoder

    return Encoder(_spec(study).encoder, observed.get("commit"))


@study_asset(stage="retrofit_tokens", partitions=by_task_and_variant, needs=[Need("task")], source=_encoder_source)
def retrofit_tokens(study: Study, key: Key, inputs: Inputs) -> Step:
    """A task in the existing encoder's ids, as it is or spaced, with the tokens that spacing adds."""
    spec, name = _spec(study), key["task"]
    asked = question_settings(study.tasks[name], spec, spec.context)

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling.retrofit import encode_for_retrofit
        from tokenstudy.modelling.task_tokens import question_for

        if "unavailable" in inputs.source:
            return Outcome(unavailable=inputs.source["unavailable"])
        write_json(work / ENCODER, inputs.source)
        encoder, task = _encoder(study, inputs.source), inputs.one("task").folder
        question = question_for(task, name, asked)
        return encode_for_retrofit(encoder, task, name, question, key["variant"], spec.max_test_rows, work.out)

    settings = asked | {"variant": key["variant"], "max_test_rows": spec.max_test_rows}
    return Step(build, settings, ("transformers", "tokenizers"))


@study_asset(stage="retrofit", partitions=by_retrofit_run, needs=[Need("retrofit_tokens")], trains=True)
def retrofitted_model(study: Study, key: Key, inputs: Inputs) -> Step:
    """The existing encoder's test predictions after fine-tuning. Its weights are large, so they are not kept."""
    spec = _spec(study)
    run = FinetuneRun.for_retrofit(spec, key["seed"])

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling.fine_tuned import predict_test_rows

        ids = inputs.one("retrofit_tokens")
        body = _encoder(study, read_json(ids / ENCODER)).body()
        return predict_test_rows(body, ids.folder, run, work.out, keep_weights=False)

    return Step(build, run.settings(), MODEL_LIBRARIES)


@study_asset(
    stage="tables",
    needs=[Need("retrofit_tokens", partial=True), Need("retrofitted_model", partial=True)],
    checks=[VARIED_ANSWERS],
    when=by_retrofit_run,
    table=True,
)
def retrofit(study: Study, key: Key, inputs: Inputs) -> Step:
    """Native against spaced text under one recipe: scores, token inflation and the share of bare word marks."""

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling.prompt import Prompt
        from tokenstudy.modelling.retrofit import RETROFIT_COLUMNS
        from tokenstudy.modelling.scores import Scorer, varied_answers
        from tokenstudy.modelling.task_tokens import FIGURES

        rows, models = [], inputs.each("retrofitted_model")
        for run, model in models.items():
            ids = inputs.each("retrofit_tokens")[run.without("seed")]
            scored = Scorer(Prompt.read(ids.folder).labels, {}).rows(model.folder)
            rows += [{**run, **row, **read_json(ids / FIGURES)} for row in scored]
        write_table(work, "retrofit", rows, RETROFIT_COLUMNS)
        reasons = dict.fromkeys(inputs.left_out("retrofit_tokens").values())
        return Outcome(
            checks=[varied_answers("retrofit", {run.name: model.folder for run, model in models.items()})]
            * bool(models),
            notices=[f"The retrofit was left out ({reason})." for reason in reasons],
        )

    return Step(build, libraries=["scikit-learn"])
