"""Rebuilds a model's embeddings and output layer for another vocabulary. A kept entry keeps its row exactly."""

import math
from typing import Any

import torch
from torch import Tensor

from tokenstudy.study.adapt import Init
from tokenstudy.training.adapting.causal_model import vocabulary_weights
from tokenstudy.training.adapting.run import RowPlan

PADDING_MULTIPLE = 64


def transplant(model: Any, plan: RowPlan, init: Init | None, seed: int) -> None:
    """In place. Tied layers stay tied, and the ids in the model's configs follow their tokens."""
    generator, weights = torch.Generator().manual_seed(seed), vocabulary_weights(model)
    size = table_size(len(weights[0]), plan)
    for weight in weights:
        weight.data = _rows(weight.data, plan, init, size, generator)
    embeddings, moved = model.get_input_embeddings(), plan.moved
    embeddings.num_embeddings = model.get_output_embeddings().out_features = size
    embeddings.padding_idx = moved.get(embeddings.padding_idx)
    model.config.get_text_config().vocab_size = size
    configs = (model.config, model.config.get_text_config(), model.generation_config)
    for config in {id(each): each for each in configs}.values():
        _renumber(config, moved)


def table_size(rows: int, plan: RowPlan) -> int:
    """A padded table stays padded, and new entries take the padding's place while there is some."""
    entries = len(plan.sources)
    if rows == plan.old_size:
        return entries
    return rows if plan.old_size <= entries <= rows else PADDING_MULTIPLE * math.ceil(entries / PADDING_MULTIPLE)


def _rows(old: Tensor, plan: RowPlan, init: Init | None, size: int, generator: torch.Generator) -> Tensor:
    # Padding is filled with the old padding, which the model has learned never to predict.
    spare = len(old) - plan.old_size
    padding = [plan.old_size + (row - plan.old_size) % spare for row in range(len(plan.sources), size)]
    rows = old[[*(sources[0] for sources in plan.sources), *padding]]
    if plan.new:
        rows[plan.new] = _starts(old[: plan.old_size], plan, init, generator).to(old.dtype)
    return rows


def _starts(old: Tensor, plan: RowPlan, init: Init | None, generator: torch.Generator) -> Tensor:
    if init == "pieces":
        return torch.stack([old[plan.sources[each]].float().mean(0) for each in plan.new])
    spread, mean = torch.std_mean(old.float(), 0)
    noise = torch.randn(len(plan.new), *mean.shape, generator=generator)
    return mean + spread * noise * (init == "random")


def _renumber(config: Any, moved: dict[int, int]) -> None:
    def renumbered(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [each for each in map(renumbered, value) if each is not None]
        return moved.get(value) if isinstance(value, int) and value >= 0 else value

    for key, value in config.to_dict().items():
        if key.endswith(("_token_id", "_token_ids", "suppress_tokens")) and value is not None:
            setattr(config, key, renumbered(value))
