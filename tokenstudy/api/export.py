"""Hands an arm over: its tokenizer, a card, and if asked its task model."""

import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenstudy.arms.export.card import CARD_FILE, Card
from tokenstudy.arms.export.folder import ARM_FOLDER, export_tokenizer
from tokenstudy.arms.registry import ARM_FILE, load_tokenizer, model_content
from tokenstudy.corpora.documents import DOCUMENTS, read_batches
from tokenstudy.corpora.held_out import SAMPLE
from tokenstudy.errors import InputError, TokenstudyError
from tokenstudy.orchestration.planning.results import Results
from tokenstudy.store.artefact import Artefact, library_version
from tokenstudy.study.model import Study

_FIGURES = {
    "atlas": ("corpus", "tokens_per_word", "chars_per_token", "tax", "unknown_tokens", "lost_characters", "round_trip"),
    "pretraining": ("budget", "pretrain_seed", "tokens", "passes", "loss", "unigram_loss", "bits_per_byte"),
    "recommendation": ("standing", "reason"),
}


@dataclass(frozen=True)
class Export:
    folder: Path
    compared_texts: int  # on which the reloaded tokenizer gave the study's ids
    needs_preparation: bool


def export(
    study: Study | str | Path,
    arm: str,
    folder: str | Path,
    *,
    task: str | None = None,
    budget: str | None = None,
    seed: int | None = None,
    replace: bool = False,
) -> Export:
    """The folder appears whole or not at all. An arm that failed a gate, or is out of date, is refused."""
    if task is None and (budget is not None or seed is not None):
        raise InputError("--budget and --seed choose a task model. Add --task, or leave them out.")
    results, folder = Results(study), Path(folder).expanduser().resolve()
    artefact = results.artefact("tokenizer", arm)
    if not results.study.arms[arm].has_vocabulary:
        raise InputError(f"{arm} is a rule and has no vocabulary to export. Use a word arm with that segmenter.")
    _check_free(folder, replace)
    spec = results.study.arms[arm]
    training_text = results.artefact("training_text", f"arm.{arm}" if spec.train else "study") if spec.learns else None
    texts = _first_batch(results.artefact("held_out") / SAMPLE)
    if training_text:
        texts += _first_batch(training_text / DOCUMENTS)

    draft = folder.with_name(f".{folder.name}.{uuid.uuid4().hex}.tmp")
    try:
        compared = export_tokenizer(artefact.folder, draft, texts)
        model = None
        if task is not None:
            from tokenstudy.api.predict import export_task_model

            model = export_task_model(results.study, arm, task, draft, budget, seed)
        preparation = load_tokenizer(artefact.folder).preparation()
        card = Card(
            title=f"{results.study.name}: {arm}",
            provenance=_provenance(results.study, arm, artefact, training_text),
            checks=artefact.outcome.checks,
            notices=artefact.outcome.notices,
            figures={name: _figures(results, name, arm) for name in _FIGURES if name in results.wiring.assets},
            compared_texts=compared,
            preparation=preparation,
            model=model,
        )
        (draft / CARD_FILE).write_text(card.markdown(), encoding="utf-8")
        _check_free(folder, replace)
        if folder.exists() and any(folder.iterdir()):
            shutil.rmtree(folder)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return Export(folder, compared, preparation is not None)


def _check_free(folder: Path, replace: bool) -> None:
    if folder == Path.cwd():
        raise InputError(f"{folder}: an export cannot take the place of the working folder. Name a folder inside it.")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / ARM_FOLDER / ARM_FILE).exists():
        raise InputError(f"{folder}: it exists, and is not an export. Name a new or empty folder.")
    if not replace:
        raise InputError(f"{folder}: it holds an earlier export. Add --replace, or name a new folder.")


def _first_batch(path: Path) -> list[str]:
    return next(read_batches(path), [])


def _provenance(study: Study, arm: str, artefact: Artefact, text: Artefact | None) -> dict[str, Any]:
    spec = study.arms[arm]
    facts: dict[str, Any] = {"entries": artefact.summary["vocab_size"], "options": spec.settings()}
    if text and (train := spec.train or study.train):
        facts["training text"] = {"mix": train.mix, "bytes": text.summary["bytes"], "hash": text.content_hash}
        facts["files"] = model_content(artefact.folder)
    else:
        facts["source"] = artefact.recipe.source
    versions = {name: library_version(name) for name in ("tokenstudy", "tokenizers", "transformers")}
    return facts | {"fingerprint": artefact.recipe.fingerprint, "versions": versions | artefact.recipe.libraries}


def _figures(results: Results, name: str, arm: str) -> list[dict[str, Any]] | None:
    """None where the table is not built or is out of date."""
    try:
        table = results.table(name)
    except TokenstudyError:
        return None
    rows = table.filter(arm=arm)
    wanted = [*_FIGURES[name], "baseline"]
    return rows.select(each for each in wanted if each in rows.columns and rows[each].count()).to_dicts()
