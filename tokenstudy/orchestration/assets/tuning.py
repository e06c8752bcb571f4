"""Fine-tuning: how each task fits the context, the task models, and their scores."""

from typing import TYPE_CHECKING, Any

from tokenstudy.arms.registry import RUNTIME_LIBRARIES, load_tokenizer
from tokenstudy.orchestration.assets.declaration import Checked, Need, Step, study_asset
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.orchestration.assets.training import MODEL_LIBRARIES, by_pretraining_run, training_of
from tokenstudy.orchestration.assets.writing import write_stacked, write_table
from tokenstudy.store.files import read_json, write_json
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Workspace
from tokenstudy.study.model import Study
from tokenstudy.study.sources import TaskSpec
from tokenstudy.study.training import TuningSpec
from tokenstudy.training.runs import FinetuneRun, finetune_rates

if TYPE_CHECKING:
    from tokenstudy.modelling.task_tokens import EncodedTask

VARIED_ANSWERS = Checked("varied_answers", "No model gives every test row the same answer.")


def tasks_of(study: Study, tuning: TuningSpec) -> list[str]:
    return list(study.tasks) if tuning.tasks is None else tuning.tasks


def _with_tasks(study: Study, keys: list[Key], tasks: list[str]) -> list[Key]:
    contexts_of = training_of(study).contexts_of
    return [Key(**key, task=task, variant=variant) for key in keys for task in tasks for variant in contexts_of(task)]


def by_arm_and_task(study: Study) -> list[Key]:
    return _with_tasks(study, [Key(arm=arm) for arm in study.arms], list(study.tasks))


def by_training_arm_and_task(study: Study) -> list[Key]:
    arms = [Key(arm=arm) for arm in study.training_arms]
    return _with_tasks(study, arms, tasks_of(study, training_of(study).finetune))


def by_model_and_task(study: Study) -> list[Key]:
    return _with_tasks(study, by_pretraining_run(study), tasks_of(study, training_of(study).finetune))


def by_finetuning_run(study: Study) -> list[Key]:
    return [Key(**key, seed=seed) for key in by_model_and_task(study) for seed in training_of(study).seeds]


def question_settings(task: TaskSpec, tuning: TuningSpec, context: int) -> dict[str, Any]:
    """A `Question`'s fields. Labels that the study does not reword are added when the task is read."""
    return {
        "instruction": task.instruction or "",
        "options": task.options,
        "context": context,
        "min_text_tokens": tuning.min_text_tokens,
        "clip_options": tuning.clip_options,
    }


def _question(study: Study, key: Key) -> dict[str, Any]:
    spec = training_of(study)
    return question_settings(study.tasks[key["task"]], spec.finetune, spec.contexts_of(key["task"])[key["variant"]])


def _encode(study: Study, key: Key, inputs: Inputs) -> "EncodedTask":
    from tokenstudy.modelling.task_tokens import EncodedTask, question_for, read_splits
    from tokenstudy.training.ids import SpecialIds

    tokenizer, task = load_tokenizer(inputs.one("tokenizer").folder), inputs.one("task").folder
    question = question_for(task, key["task"], _question(study, key))
    return EncodedTask.of(read_splits(task), question, tokenizer.encode_batch, SpecialIds.after(tokenizer.vocab_size))


@study_asset(stage="context", partitions=by_arm_and_task, needs=[Need("tokenizer"), Need("task")])
def context_fit(study: Study, key: Key, inputs: Inputs) -> Step:
    """How a task's instruction, options and texts fit the context under one arm, whether or not it is trained."""

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling.task_tokens import FIGURES

        figures = _encode(study, key, inputs).figures()
        write_json(work / FIGURES, figures)
        return Outcome(figures)

    return Step(build, _question(study, key), RUNTIME_LIBRARIES)


@study_asset(stage="tables", needs=[Need("context_fit", partial=True)], when=lambda study: study.tasks, table=True)
def context(study: Study, key: Key, inputs: Inputs) -> Step:
    """The context budget: tokens taken by the header, room left for text, and what is cut or made identical."""

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling.task_tokens import CONTEXT_COLUMNS, FIGURES

        rows = [{**fit, **read_json(figures / FIGURES)} for fit, figures in inputs.each("context_fit").items()]
        write_table(work, "context", rows, CONTEXT_COLUMNS)
        return Outcome()

    return Step(build)


@study_asset(stage="task_tokens", partitions=by_training_arm_and_task, needs=[Need("tokenizer"), Need("task")])
def task_tokens(study: Study, key: Key, inputs: Inputs) -> Step:
    """A task's rows as the task model reads them. Options that do not fit the context are refused."""

    def build(work: Workspace) -> Outcome:
        encoded = _encode(study, key, inputs)
        encoded.require_room(f"tasks.{key['task']} under the arm {key['arm']}", "training.finetune")
        return encoded.write(work.out)

    return Step(build, _question(study, key), RUNTIME_LIBRARIES)


def finetune_runs(study: Study, seed: int) -> list[FinetuneRun]:
    """A run for each candidate rate."""
    spec = training_of(study)
    return [FinetuneRun.of(spec, rate, seed) for rate in finetune_rates(spec)]


@study_asset(
    stage="tune",
    partitions=by_model_and_task,
    needs=[Need("pretrained_model"), Need("task_tokens")],
    when=lambda study: len(finetune_rates(training_of(study))) > 1,
    trains=True,
)
def tuned_rate(study: Study, key: Key, inputs: Inputs) -> Step:
    """The fine-tuning rate that does best on validation rows split from the training rows. No test row is read."""
    runs, share = finetune_runs(study, seed=0), training_of(study).finetune.validation_share

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling.fine_tuned import tune_rate

        return tune_rate(inputs.one("pretrained_model").folder, inputs.one("task_tokens").folder, runs, share, work.out)

    return Step(build, {"runs": [run.settings() for run in runs], "validation_share": share}, MODEL_LIBRARIES)


@study_asset(
    stage="finetune",
    partitions=by_finetuning_run,
    needs=[Need("pretrained_model"), Need("task_tokens"), Need("tuned_rate")],
    trains=True,
)
def fine_tuned_model(study: Study, key: Key, inputs: Inputs) -> Step:
    """A task model, which scores each option at its own [MASK], and its prediction for every test row."""
    run, tuned = finetune_runs(study, key["seed"])[0], inputs.maybe("tuned_rate")

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling.fine_tuned import build_task_model

        pretrained, ids = inputs.one("pretrained_model").folder, inputs.one("task_tokens").folder
        return build_task_model(pretrained, ids, run, tuned.folder if tuned else None, work.out)

    return Step(build, run.settings(without=("rate",) if tuned else ()), MODEL_LIBRARIES)


@study_asset(
    stage="tables",
    needs=[Need("fine_tuned_model", partial=True), Need("task", partial=True)],
    checks=[VARIED_ANSWERS],
    when=by_finetuning_run,
    table=True,
)
def scores(study: Study, key: Key, inputs: Inputs) -> Step:
    """Accuracy, macro F1 and AUC of every task model, on all test rows and on each slice."""
    slices = {task: study.tasks[task].slices for task in tasks_of(study, training_of(study).finetune)}

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling import scores as scoring

        tasks = inputs.by("task", "task")
        scorers = {name: scoring.Scorer.of(tasks[name].folder, slices[name]) for name in slices if name in tasks}
        models = inputs.each("fine_tuned_model")
        rows = [{**run, **row} for run, model in models.items() for row in scorers[run["task"]].rows(model.folder)]
        write_table(work, "scores", rows, scoring.MODEL_COLUMNS | scoring.SCORE_COLUMNS)
        columns = scoring.MODEL_COLUMNS | scoring.PREDICTION_COLUMNS
        write_stacked(work, "predictions", inputs, "fine_tuned_model", scoring.PREDICTIONS, columns)
        members = [(task, name, rows) for task, scorer in scorers.items() for name, rows in scorer.slices.items()]
        listed = ({"task": task, "slice": name, "row": row} for task, name, rows in members for row in rows)
        write_table(work, "slice_rows", listed, scoring.SLICE_COLUMNS)
        empty = [
            f"No test row of {task} is in the slice {name}, so it has no scores."
            for task, name, rows in members
            if not rows
        ]
        varied = scoring.varied_answers("scores", {run.name: model.folder for run, model in models.items()})
        return Outcome(checks=[varied], notices=empty)

    return Step(build, {task: list(patterns.items()) for task, patterns in slices.items()}, ["scikit-learn"])
