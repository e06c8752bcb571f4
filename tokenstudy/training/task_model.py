"""The task model: an encoder that scores each option from the hidden state at that option's own [MASK]."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import PreTrainedModel

from tokenstudy.training.bodies import load_encoder, save_body, save_weights
from tokenstudy.training.ids import Sequences
from tokenstudy.training.readout import modernbert_states_at

HEAD = "head.safetensors"
# A CPU's time goes with the positions, padding included, so it takes rows of like length a few at a time.
# A GPU's time goes with the launches, so it takes a batch whole.
CPU_GROUP_TOKENS = 2400
PREDICTION_ROWS = 128
PLACE_SCALE = 0.02


class Head(nn.Module):
    """What the task model adds to its encoder."""

    def __init__(self, width: int, options: int) -> None:
        super().__init__()
        # Added to each [MASK]. A model with only relative positions could not otherwise tell apart two options
        # whose nearest tokens are the same.
        self.places = nn.Parameter(torch.randn(options, width) * PLACE_SCALE)
        self.score = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1, bias=False))


class TaskModel(nn.Module):
    """A body with a new head, which `seed` draws. `option_positions` are those of the masks in every row."""

    def __init__(self, body: PreTrainedModel, option_positions: Sequence[int], seed: int = 0) -> None:
        super().__init__()
        torch.manual_seed(seed)
        width = body.config.hidden_size
        self.body = body
        self.head = Head(width, len(option_positions))
        self.option_positions = nn.Buffer(torch.tensor(option_positions), persistent=False)
        self._shared_tokens = max(option_positions) + 1  # the text comes after the last option

    def save(self, folder: Path) -> None:
        """Write the body as transformers reads it, and the head in a file beside it."""
        save_body(self.body, folder)
        save_weights(self.head, folder / HEAD)

    @classmethod
    def load(cls, folder: Path, option_positions: Sequence[int], context: int) -> Self:
        """Read what `save` wrote, for rows of up to `context` tokens."""
        model = cls(load_encoder(folder, context), option_positions)
        model.head.load_state_dict(load_file(folder / HEAD))
        return model

    def padded_scores(self, embedded: Tensor, lengths: np.ndarray) -> Tensor:
        """rows × options, from rows that are padded on the right, with the whole body run on every position."""
        return self._scores(embedded, lengths, self._plain_states)

    def forward(self, embedded: Tensor, lengths: np.ndarray) -> Tensor:
        """The same as `padded_scores`, and sooner, for rows that share one header and come longest first."""
        sizes = [len(lengths)] if embedded.is_cuda else list(_group_sizes(lengths))
        groups = zip(embedded.split(sizes), np.split(lengths, np.cumsum(sizes)[:-1]), strict=True)
        states = self._modernbert_states if self.body.config.model_type == "modernbert" else self._plain_states
        return torch.cat([self._scores(rows[:, : each[0]], each, states) for rows, each in groups])

    def _scores(self, embedded: Tensor, lengths: np.ndarray, states: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        attended = torch.from_numpy(np.arange(embedded.shape[1]) < lengths[:, None]).to(embedded.device)
        embedded = embedded.index_add(1, self.option_positions, self.head.places.expand(len(embedded), -1, -1))
        return self.head.score(states(embedded, attended))[..., 0].float()

    def _plain_states(self, embedded: Tensor, attended: Tensor) -> Tensor:
        states = self.body(inputs_embeds=embedded, attention_mask=attended).last_hidden_state
        return states.index_select(1, self.option_positions)

    def _modernbert_states(self, embedded: Tensor, attended: Tensor) -> Tensor:
        return modernbert_states_at(self.body, embedded, attended, self.option_positions, self._shared_tokens)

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


def _group_sizes(lengths: np.ndarray) -> Iterator[int]:
    start = 0
    while start < len(lengths):
        left = len(lengths) - start
        size = max(1, CPU_GROUP_TOKENS // int(lengths[start]))
        size = left if left < 1.5 * size else size
        yield size
        start += size
