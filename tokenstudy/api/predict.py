"""Exporting a study's task model, and asking it about new text."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenstudy.arms.studies import AnyStudy
from tokenstudy.errors import InputError
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.orchestration.planning.results import Results
from tokenstudy.study.training import DEFAULT_VARIANT

if TYPE_CHECKING:
    import polars as pl


def predict(folder: str | Path, texts: str | Sequence[str]) -> "pl.DataFrame":
    """A row for each text: text, option, probabilities (a field for each option), truncated and unknown_tokens.

    `folder` is what `export` wrote with a task.
    """
    import polars as pl

    from tokenstudy.modelling.export import Predictor

    texts = [texts] if isinstance(texts, str) else list(texts)
    if not texts:
        raise InputError("There is no text to predict from. Give at least one.")
    for number, text in enumerate(texts, 1):
        if not text.strip():
            raise InputError(f"Text {number} is blank. Leave it out.")
        if any("\ud800" <= character <= "\udfff" for character in text):
            raise InputError(f"Text {number} is not valid Unicode. Convert it to UTF-8.")
    return pl.DataFrame(Predictor(Path(folder)).predict(texts))


def export_task_model(
    study: AnyStudy, arm: str, task: str, folder: Path, budget: str | None = None, seed: int | None = None
) -> dict[str, Any]:
    """Add a task model to the export of `arm` in `folder`, and give the facts for its card.

    The default is the study's first budget and seed. Taking the best on the test rows would overstate its scores.
    """
    results = Results(study)
    keys = [node.key for node in results.wiring.assets.get("fine_tuned_model", {}).values()]
    if not keys:
        raise InputError(f"{results.study.name} fine-tunes no model. Add `tasks` and `training`, or leave out --task.")
    wanted = {"arm": arm, "task": task, "budget": budget, "seed": seed, "variant": DEFAULT_VARIANT}
    for axis, value in wanted.items():
        known = ", ".join(dict.fromkeys(str(key[axis]) for key in keys))
        keys = keys if value is None else [key for key in keys if key.agrees_with(Key(**{axis: value}))]
        if not keys:
            raise InputError(f"{results.study.name} has no task model with the {axis} {value!r}. Use one of: {known}.")
    model, rows = results.artefact("fine_tuned_model", keys[0].name), results.artefact("task", task)

    from tokenstudy.modelling.export import export_model
    from tokenstudy.modelling.prompt import Prompt

    export_model(model, rows, folder)
    prompt = Prompt.read(model.folder)
    scores = {metric: model.summary[metric] for metric in ("accuracy", "macro_f1", "auc") if metric in model.summary}
    facts = {"head": prompt.head, "context": prompt.context, "labels": prompt.labels, "scores": scores}
    return {**keys[0].without("arm", "variant"), **facts}
