"""Hands an arm over: its tokenizer, a card, and if asked its task model."""

import dataclasses
from functools import partial
from pathlib import Path
from typing import Any

from tokenstudy.api.adapted import adapted_model
from tokenstudy.api.predict import export_task_model
from tokenstudy.arms.base import Origin, Tokenizer
from tokenstudy.arms.export.folder import TRANSFORMERS, Export, export_folder
from tokenstudy.arms.registry import as_kind, load_tokenizer, model_content
from tokenstudy.arms.studies import AnyStudy
from tokenstudy.corpora.documents import DOCUMENTS, read_batches
from tokenstudy.corpora.held_out import SAMPLE
from tokenstudy.errors import InputError, TokenstudyError
from tokenstudy.orchestration.assets.checking import recorded_checks
from tokenstudy.orchestration.planning.results import Results

_FIGURES = {
    "atlas": ("corpus", "tokens_per_word", "chars_per_token", "tax", "unknown_tokens", "lost_characters", "round_trip"),
    "pretraining": ("budget", "pretrain_seed", "tokens", "passes", "loss", "unigram_loss", "bits_per_byte"),
    "recommendation": ("standing", "reason"),
}


__all__ = ["Export", "export"]


def export(
    study: AnyStudy,
    arm: str,
    folder: str | Path,
    *,
    task: str | None = None,
    budget: str | None = None,
    seed: int | None = None,
    replace: bool = False,
    format: str = "transformers",
    model: bool = False,
    init: str | None = None,
) -> Export:
    """Write an arm as a folder that `AutoTokenizer.from_pretrained` loads, with a card of what the study found.

    `task` adds that task's model, of the first budget and seed unless they are given. The folder appears whole or not
    at all. An arm that failed a gate, or is out of date, is refused.

    `format` may also be `gguf`, `tiktoken` or `sentencepiece`. A path that ends in `.gguf`, `.tiktoken` or `.model`
    then names the file itself. A format that cannot give the arm's ids is refused.

    `model` adds the study's adapted model, for `AutoModelForCausalLM`. `init` chooses among its ways of starting.
    """
    if task is None and (budget is not None or seed is not None):
        raise InputError("--budget and --seed choose a task model. Add --task, or leave them out.")
    if task is not None and format != TRANSFORMERS:
        raise InputError(f"A task model goes only with --as {TRANSFORMERS}. Leave out --task or --as.")
    if model and (task is not None or format != TRANSFORMERS):
        raise InputError(f"--model goes only with --as {TRANSFORMERS}, and with no --task. Leave one out.")
    if init is not None and not model:
        raise InputError("--init chooses an adapted model. Add --model, or leave it out.")
    results = Results(study)
    tokenizer = arm_of(results, arm)
    if not results.study.arms[arm].has_vocabulary:
        raise InputError(f"{arm} is a rule and has no vocabulary to export. Use a word arm with that segmenter.")
    figures = {name: _figures(results, name, arm) for name in _FIGURES if name in results.wiring.assets}
    if model:
        tokenizer, write = adapted_model(results, arm, init, tokenizer)
        return export_folder(tokenizer, folder, replace, figures, write)
    add_model = None if task is None else partial(export_task_model, results.study, arm, task, budget=budget, seed=seed)
    return export_folder(tokenizer, folder, replace, figures, add_model, format)


def arm_of(results: Results, arm: str) -> Tokenizer:
    """The arm, with all that its card says of where it came from."""
    artefact, spec = results.artefact("tokenizer", arm), results.study.arms[arm]
    texts = next(read_batches(results.artefact("held_out") / SAMPLE), [])
    facts: dict[str, Any] = {"options": spec.settings()}
    if spec.learns and (train := spec.train or results.study.train):
        text = results.artefact("training_text", f"arm.{arm}" if spec.train else "study")
        texts += next(read_batches(text / DOCUMENTS), [])
        facts["training text"] = {"mix": train.mix, "bytes": text.summary["bytes"], "hash": text.content_hash}
        facts["files"] = model_content(artefact.folder)
        facts |= {"like": artefact.recipe.source} if as_kind(spec).reads_source else {}
        facts |= {"made from": results.study.lineage(arm)[1:]} if spec.made_from else {}
    else:
        facts["source"] = artefact.recipe.source
    facts |= {"fingerprint": artefact.recipe.fingerprint, "versions": artefact.recipe.libraries}
    tokenizer = load_tokenizer(artefact.folder)
    outcome = dataclasses.replace(artefact.outcome, checks=recorded_checks(artefact.outcome, ()))
    tokenizer.origin = Origin(f"{results.study.name}: {arm}", tokenizer.origin.files, facts, outcome, texts)
    return tokenizer


def _figures(results: Results, name: str, arm: str) -> list[dict[str, Any]] | None:
    """None where the table is not built or is out of date."""
    try:
        table = results.table(name)
    except TokenstudyError:
        return None
    rows = table.filter(arm=arm)
    wanted = [*_FIGURES[name], "baseline"]
    return rows.select(each for each in wanted if each in rows.columns and rows[each].count()).to_dicts()
