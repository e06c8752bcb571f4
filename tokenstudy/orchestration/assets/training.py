"""Pretraining: id files, budgets, one model for each arm, budget and seed, and what training costs."""

from tokenstudy.arms.registry import RUNTIME_LIBRARIES, load_tokenizer
from tokenstudy.modelling.budgets import BUDGET_COLUMNS, COST_COLUMNS, allowance, budget_rows, cost_rows, is_relative
from tokenstudy.modelling.corpus_tokens import EncodedSize, encode_corpus
from tokenstudy.orchestration.assets.declaration import Checked, Need, PendingError, Step, study_asset
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.orchestration.assets.writing import write_stacked, write_table
from tokenstudy.store.files import read_json
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Workspace
from tokenstudy.study.model import Study
from tokenstudy.study.training import CostSpec, TrainingSpec
from tokenstudy.training.runs import PretrainRun

MODEL_LIBRARIES = ("torch", "transformers")


def training_of(study: Study) -> TrainingSpec:
    return study.training or TrainingSpec()


def by_training_arm(study: Study) -> list[Key]:
    return [Key(arm=arm) for arm in study.training_arms]


def by_pretraining_run(study: Study) -> list[Key]:
    spec = training_of(study)
    return [
        Key(arm=arm, budget=budget, pretrain_seed=seed)
        for arm in study.training_arms
        for budget in spec.budgets_of(arm)
        for seed in spec.pretrain_seeds
    ]


def corpus_sizes(inputs: Inputs) -> dict[str, EncodedSize]:
    return {arm: EncodedSize.of(ids.summary) for arm, ids in inputs.by("training_tokens", "arm").items()}


@study_asset(
    stage="training_tokens",
    partitions=by_training_arm,
    needs=[
        Need("tokenizer"),
        Need("training_text", where=lambda study, ours, theirs: theirs["text"] == "study"),
        Need("held_out"),
    ],
)
def training_tokens(study: Study, key: Key, inputs: Inputs) -> Step:
    """The study's training and held-out text as one arm's ids, whatever text its tokenizer learned from."""

    def build(work: Workspace) -> Outcome:
        from tokenstudy.corpora.documents import DOCUMENTS

        tokenizer, text = load_tokenizer(inputs.one("tokenizer").folder), inputs.one("training_text")
        held_out = inputs.one("held_out") / DOCUMENTS
        return encode_corpus(tokenizer, text / DOCUMENTS, held_out, work.out, text.summary["bytes"])

    return Step(build, libraries=RUNTIME_LIBRARIES)


@study_asset(
    stage="tables",
    needs=[Need("training_tokens", partial=True)],
    checks=[Checked("passes", "No budget reads the text more than `max_passes` times.")],
    when=lambda study: study.training_arms,
    table=True,
)
def budgets(study: Study, key: Key, inputs: Inputs) -> Step:
    """The plan, known before any model trains: each arm's tokens, passes and FLOPs under each of its budgets."""
    spec, sizes = training_of(study), corpus_sizes(inputs)
    rows = budget_rows(spec, sizes)

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling.pretraining import few_passes

        write_table(work, "budgets", rows, BUDGET_COLUMNS)
        return Outcome(checks=few_passes(rows, spec.pretrain.max_passes))

    return Step(build, {"runs": rows, "max_passes": spec.pretrain.max_passes})


def _sets_the_budget(study: Study, ours: Key, theirs: Key) -> bool:
    return is_relative(ours["budget"]) and theirs["arm"] != ours["arm"]


@study_asset(
    stage="pretrain",
    partitions=by_pretraining_run,
    needs=[Need("training_tokens"), Need("training_tokens", _sets_the_budget, partial=True, consulted=True)],
    checks=[Checked("beats_unigram", "Held-out loss is below that of guessing from token frequencies.")],
    trains=True,
)
def pretrained_model(study: Study, key: Key, inputs: Inputs) -> Step:
    """The same model for every arm, pretrained under one budget. Budgets that come to the same run share it."""
    spec = training_of(study)
    allowed = allowance(spec, key["arm"], key["budget"], corpus_sizes(inputs))
    if ("training_tokens", Key(arm=allowed.set_by)) in inputs.outdated:
        raise PendingError
    run = PretrainRun.of(spec, allowed.tokens, key["pretrain_seed"])

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling.pretraining import build_pretrained_model

        ids = inputs.by("training_tokens", "arm")[key["arm"]].folder
        return build_pretrained_model(ids, run, work, spec.pretrain.checkpoint_seconds)

    return Step(build, run.settings(), MODEL_LIBRARIES)


@study_asset(
    stage="tables",
    needs=[Need("pretrained_model", partial=True)],
    checks=[Checked("identical_models", "Every arm has the same non-embedding parameters.", gate=True)],
    when=lambda study: study.training_arms,
    table=True,
)
def pretraining(study: Study, key: Key, inputs: Inputs) -> Step:
    """What each model read, and its held-out loss. Loss is per token, so compare it only with its own unigram loss."""

    def build(work: Workspace) -> Outcome:
        from tokenstudy.modelling import pretraining as pretraining_runs

        models = inputs.each("pretrained_model")
        rows = [
            {**run, **read_json(model / pretraining_runs.RESULT), "seconds": model.summary["seconds"]}
            for run, model in models.items()
        ]
        write_table(work, "pretraining", rows, pretraining_runs.PRETRAINING_COLUMNS)
        curve_columns = pretraining_runs.RUN_COLUMNS | pretraining_runs.CURVE_COLUMNS
        write_stacked(work, "loss_curves", inputs, "pretrained_model", pretraining_runs.CURVE, curve_columns)
        if any(pretraining_runs.DOCUMENT_BITS in model.files for model in models.values()):
            inputs.stacked("pretrained_model", pretraining_runs.DOCUMENT_BITS).write_parquet(
                work / "held_out_bits.parquet"
            )
        return Outcome(checks=pretraining_runs.identical_models(rows))

    return Step(build)


def _is_timed(study: Study) -> bool:
    return bool(study.training_arms and training_of(study).cost)


@study_asset(
    stage="timing", partitions=by_training_arm, needs=[Need("training_tokens")], when=_is_timed, trains=True, alone=True
)
def timing(study: Study, key: Key, inputs: Inputs) -> Step:
    """One arm's training speed with nothing else running, with the output layer on masked positions and on all."""
    spec = training_of(study)
    length = spec.cost or CostSpec()
    run = PretrainRun.of(spec, 0)

    def build(work: Workspace) -> Outcome:
        from tokenstudy.training.ids import TokenCorpus
        from tokenstudy.training.timing import time_output_layers

        corpus = TokenCorpus.read(inputs.one("training_tokens").folder)
        return Outcome({"speeds": time_output_layers(corpus, run, length), **run.runtime.settings()})

    return Step(build, run.settings() | length.settings(), MODEL_LIBRARIES)


@study_asset(stage="tables", needs=[Need("timing", records=True), Need("budgets")], when=_is_timed, table=True)
def cost(study: Study, key: Key, inputs: Inputs) -> Step:
    """Tokens a second, the output layer's share of the FLOPs, and the minutes that each budget would take."""

    def build(work: Workspace) -> Outcome:
        import polars as pl

        speeds = {arm: timed.summary["speeds"] for arm, timed in inputs.by("timing", "arm").items()}
        planned = pl.read_parquet(inputs.one("budgets") / "budgets.parquet").to_dicts()
        write_table(work, "cost", cost_rows(planned, speeds), COST_COLUMNS)
        return Outcome()

    return Step(build)
