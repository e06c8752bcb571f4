"""The options head: one small network scores each option from the hidden state at that option's own [MASK]."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from tokenstudy.training.devices import moved
from tokenstudy.training.ids import Sequences
from tokenstudy.training.readout import modernbert_states_at

# A CPU's time goes with the positions, padding included, so it takes rows of like length a few at a time.
# A GPU's time goes with the launches, so it takes a batch whole.
CPU_GROUP_TOKENS = 2400
PLACE_SCALE = 0.02
_PLAIN_ATTENTION = ("bert", "roberta", "xlm-roberta")  # every token sees every other

_States = Callable[[PreTrainedModel, Tensor, Tensor], Tensor]


class OptionsHead(nn.Module):
    """`positions` are those of the masks, which are the same in every row."""

    def __init__(self, width: int, positions: Sequence[int], embedding_width: int) -> None:
        super().__init__()
        # Added to each [MASK]. A model with only relative positions could not otherwise tell apart two options
        # whose nearest tokens are the same.
        self.places = nn.Parameter(torch.randn(len(positions), embedding_width) * PLACE_SCALE)
        hidden, last = nn.Linear(width, width), nn.Linear(width, 1, bias=False)
        # Random weights here prefer one option whatever the text. The quickest way to undo that is to give all the
        # options one state, and then their gradients cancel: the model sits at chance for much of the run.
        nn.init.zeros_(last.weight)
        self.score = nn.Sequential(hidden, nn.GELU(), last)
        self.positions = nn.Buffer(torch.tensor(positions), persistent=False)
        self._shared_tokens = max(positions) + 1  # the text comes after the last option

    def forward(self, body: PreTrainedModel, rows: Sequences, embeddings: Tensor) -> Tensor:
        """The same as `padded_scores`, and sooner, for rows that share one header and come longest first."""
        lengths = rows.lengths
        embedded = functional.embedding(moved(rows.padded(0), embeddings.device), embeddings)
        sizes = list(_group_sizes(lengths)) if embedded.is_cpu else [len(lengths)]
        groups = zip(embedded.split(sizes), np.split(lengths, np.cumsum(sizes)[:-1]), strict=True)
        states = self._states_for(body)
        return torch.cat([self._scores(body, group[:, : each[0]], each, states) for group, each in groups])

    def padded_scores(self, body: PreTrainedModel, embedded: Tensor, lengths: np.ndarray) -> Tensor:
        """rows × options, from rows that are padded on the right, with the whole body run on every position."""
        return self._scores(body, embedded, lengths, self._plain_states)

    def _scores(self, body: PreTrainedModel, embedded: Tensor, lengths: np.ndarray, states: _States) -> Tensor:
        attended = moved(np.arange(embedded.shape[1]) < lengths[:, None], embedded.device)
        embedded = embedded.index_add(1, self.positions, self.places.expand(len(embedded), -1, -1))
        return self.score(states(body, embedded, attended))[..., 0].float()

    def _states_for(self, body: PreTrainedModel) -> _States:
        config = body.config
        if config.model_type == "modernbert":
            return self._modernbert_states
        is_plain = config.model_type in _PLAIN_ATTENTION and not getattr(config, "is_decoder", False)
        both_ways = is_plain or (config.model_type == "llama" and not getattr(config, "is_causal", True))
        return self._unread_mask_states if both_ways and config._attn_implementation == "sdpa" else self._plain_states

    def _unread_mask_states(self, body: PreTrainedModel, embedded: Tensor, attended: Tensor) -> Tensor:
        """transformers waits for the GPU to see whether a mask hides anything, unless it has four dimensions."""
        return self._plain_states(body, embedded, attended[:, None, None, :])

    def _plain_states(self, body: PreTrainedModel, embedded: Tensor, attended: Tensor) -> Tensor:
        return body(inputs_embeds=embedded, attention_mask=attended).last_hidden_state.index_select(1, self.positions)

    def _modernbert_states(self, body: PreTrainedModel, embedded: Tensor, attended: Tensor) -> Tensor:
        return modernbert_states_at(body, embedded, attended, self.positions, self._shared_tokens)


def _group_sizes(lengths: np.ndarray) -> Iterator[int]:
    start = 0
    while start < len(lengths):
        left = len(lengths) - start
        size = max(1, CPU_GROUP_TOKENS // int(lengths[start]))
        size = left if left < 1.5 * size else size
        yield size
        start += size
