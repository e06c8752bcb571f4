"""The task model: an encoder, with a head that gives each of a task's labels a score."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import PreTrainedModel

from tokenstudy.training.bodies import embeddings_of, load_encoder, own_shape, save_body, save_weights
from tokenstudy.training.demand import GPU_PREDICTION_TOKENS, Demand
from tokenstudy.training.ids import Sequences
from tokenstudy.training.options_head import OptionsHead
from tokenstudy.training.pooled_head import PooledHead

HEAD = "head.safetensors"
# Of one batch in prediction. A CPU is fastest while a batch stays in its cache.
PREDICTION_TOKENS = {"cpu": 3000, "cuda": GPU_PREDICTION_TOKENS}


@dataclass(frozen=True)
class Choices:
    """What a model chooses among. Rows that hold no options have no `option_positions`, and get the pooled head."""

    labels: int
    option_positions: Sequence[int] = ()  # of the options' masks, in every row
    many: bool = False  # a row has any number of the labels, so each has a probability of its own


class TaskModel(nn.Module):
    """A body with a new head, which `seed` draws."""

    def __init__(self, body: PreTrainedModel, choices: Choices, seed: int = 0) -> None:
        super().__init__()
        torch.manual_seed(seed)
        width, positions = body.config.hidden_size, choices.option_positions
        self.body, self.choices = body, choices
        embedding_width = embeddings_of(body).shape[1]  # ELECTRA's and ALBERT's are narrower than their layers
        self.head = OptionsHead(width, positions, embedding_width) if positions else PooledHead(width, choices.labels)

    def save(self, folder: Path) -> None:
        """Write the body as transformers reads it, and the head in a file beside it."""
        save_body(self.body, folder)
        save_weights(self.head, folder / HEAD)

    @classmethod
    def load(cls, folder: Path, choices: Choices, context: int) -> Self:
        """Read what `save` wrote, for rows of up to `context` tokens."""
        model = cls(load_encoder(folder, context), choices)
        model.head.load_state_dict(load_file(folder / HEAD))
        return model

    def demand(self, longest: int, batch: int = 1) -> Demand | None:
        """Of a GPU, for rows of up to so many tokens. None for a published body, which takes a whole one."""
        shape = own_shape(self.body, longest)
        return Demand.of_finetuning(shape, len(embeddings_of(self.body)), batch) if shape else None

    def forward(self, rows: Sequences, embeddings: Tensor) -> Tensor:
        """rows × labels, for rows that come longest first. Their ids are looked up in `embeddings`."""
        return self.head(self.body, rows, embeddings)

    def padded_scores(self, ids: Tensor, lengths: np.ndarray) -> Tensor:
        """The same by the plain computation, from ids that are padded on the right. For tests and benchmarks."""
        return self.head.padded_scores(self.body, self.body.get_input_embeddings()(ids), lengths)

    @torch.no_grad()
    def probabilities(self, rows: Sequences) -> np.ndarray:
        """rows × labels. Always in float32, so that any machine gives the same answers from these weights."""
        self.eval()
        embeddings, result = embeddings_of(self.body), np.empty((len(rows), self.choices.labels))
        order = np.argsort(-rows.lengths, kind="stable")
        batches = np.cumsum(rows.lengths[order]) // PREDICTION_TOKENS[embeddings.device.type]
        found = []
        for chosen in np.split(order, np.flatnonzero(np.diff(batches)) + 1):
            scores = self(rows.take(chosen), embeddings).double()
            found.append(scores.sigmoid() if self.choices.many else scores.softmax(1))
        result[order] = torch.cat(found).cpu().numpy()
        return result
