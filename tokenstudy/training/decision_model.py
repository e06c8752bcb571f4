"""The decision model: an encoder that scores each option from the hidden state at that option's own [MASK]."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import PreTrainedModel

from tokenstudy.training.bodies import load_encoder, save_body, save_weights
from tokenstudy.training.ids import Sequences

HEAD = "head.safetensors"
# A CPU's time goes with the positions, padding included, so it takes rows of like length a few at a time.
# A GPU's time goes with the launches, so it takes a batch whole.
CPU_GROUP_TOKENS = 1536
PREDICTION_ROWS = 128
PLACE_SCALE = 0.02


class Head(nn.Module):
    """What the decision model adds to its encoder."""

    def __init__(self, width: int, options: int) -> None:
        super().__init__()
        # Added to each [MASK]. A model with only relative positions could not otherwise tell apart two options
        # whose nearest tokens are the same.
        self.places = nn.Parameter(torch.randn(options, width) * PLACE_SCALE)
        self.score = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1, bias=False))


class DecisionModel(nn.Module):
    def __init__(self, body: PreTrainedModel, option_positions: Sequence[int], seed: int = 0) -> None:
        super().__init__()
        torch.manual_seed(seed)
        width = body.config.hidden_size
        self.body = body
        self.head = Head(width, len(option_positions))
        self.option_positions = nn.Buffer(torch.tensor(option_positions), persistent=False)

    def save(self, folder: Path) -> None:
        save_body(self.body, folder)
        save_weights(self.head, folder / HEAD)

    @classmethod
    def load(cls, folder: Path, option_positions: Sequence[int], context: int) -> Self:
        model = cls(load_encoder(folder, context), option_positions)
        model.head.load_state_dict(load_file(folder / HEAD))
        return model

    def padded_scores(self, embedded: Tensor, lengths: np.ndarray) -> Tensor:
        """rows × options, from rows that are padded on the right."""
        attended = torch.from_numpy(np.arange(embedded.shape[1]) < lengths[:, None]).to(embedded.device)
        embedded = embedded.index_add(1, self.option_positions, self.head.places.expand(len(embedded), -1, -1))
        states = self.body(inputs_embeds=embedded, attention_mask=attended).last_hidden_state
        return self.head.score(states.index_select(1, self.option_positions))[..., 0].float()

    def forward(self, embedded: Tensor, lengths: np.ndarray) -> Tensor:
        """The same as `padded_scores`, for rows that come longest first, with little time spent on padding."""
        sizes = [len(lengths)] if embedded.is_cuda else list(_group_sizes(lengths))
        groups = zip(embedded.split(sizes), np.split(lengths, np.cumsum(sizes)[:-1]), strict=True)
        with _last_feed_forward_only_at(self.body, self.option_positions):
            return torch.cat([self.padded_scores(rows[:, : each[0]], each) for rows, each in groups])

    @torch.no_grad()
    def probabilities(self, rows: Sequences) -> np.ndarray:
        """rows × options. Always in float32, so that any machine gives the same answers from these weights."""
        self.eval()
        result = np.empty((len(rows), len(self.option_positions)))
        order = np.argsort(-rows.lengths, kind="stable")
        for start in range(0, len(rows), PREDICTION_ROWS):
            chosen = order[start : start + PREDICTION_ROWS]
            batch = rows.take(chosen)
            ids = torch.from_numpy(batch.padded(0)).to(self.option_positions.device)
            result[chosen] = (
                self(self.body.get_input_embeddings()(ids), batch.lengths).double().softmax(1).cpu().numpy()
            )
        return result


@contextmanager
def _last_feed_forward_only_at(body: PreTrainedModel, positions: Tensor) -> Iterator[None]:
    """No attention follows the last feed-forward block, so its work at any other position would never be read."""
    if body.config.model_type not in ("modernbert", "llama"):  # the others do not keep it in one module
        yield
        return
    block = body.get_submodule(f"layers.{body.config.num_hidden_layers - 1}.mlp")
    shapes = []

    def narrow(module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        shapes.append(inputs[0].shape)
        return inputs[0].index_select(1, positions)

    def widen(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output.new_zeros(shapes.pop()).index_copy_(1, positions, output)

    with block.register_forward_pre_hook(narrow), block.register_forward_hook(widen):
        yield


def _group_sizes(lengths: np.ndarray) -> Iterator[int]:
    start = 0
    while start < len(lengths):
        left = len(lengths) - start
        size = max(1, CPU_GROUP_TOKENS // int(lengths[start]))
        size = left if left < 1.5 * size else size
        yield size
        start += size
