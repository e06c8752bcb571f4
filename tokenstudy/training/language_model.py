"""A body with an output layer that shares its embeddings."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from tokenstudy.training.attention import WHOLE_ROWS, whole_row_states
from tokenstudy.training.bodies import WEIGHTS, embeddings_of, new_body, save_body
from tokenstudy.training.examples import Examples
from tokenstudy.training.output_loss import chunked_loss, plain_loss
from tokenstudy.training.runs import PretrainRun

OUTPUT_LAYER = "output.safetensors"


class LanguageModel(nn.Module):
    """The model that is pretrained. `counts` says how often training meets each of its entries."""

    def __init__(self, run: PretrainRun, counts: np.ndarray, *, full_output: bool = False) -> None:
        """`full_output` scores every position, as stock models do. It gives the same loss, and is only for timing."""
        super().__init__()
        width = run.shape.width
        torch.manual_seed(run.seed)
        self.transform = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width))
        self.follows = nn.Linear(width, 1) if run.next_sentence else None
        self.body = new_body(run.shape, len(counts))
        self.body.config._attn_implementation = WHOLE_ROWS
        # Starting at the unigram distribution saves a short run from spending itself on token frequencies.
        self.bias = nn.Parameter(torch.from_numpy(np.log(counts / counts.sum())).float())
        self.full_output = full_output
        eager_on_cpu = (run.runtime.device, run.runtime.precision, run.compile) == ("cpu", "float32", False)
        self.summed_loss = chunked_loss if eager_on_cpu else plain_loss

    def save(self, folder: Path, *, with_output_layer: bool) -> None:
        """Write the body as transformers reads it. Only scoring more text needs the rest."""
        save_body(self.body, folder)
        if with_output_layer:
            rest = {name: weight.cpu() for name, weight in self.state_dict().items() if not name.startswith("body.")}
            save_file(rest, folder / OUTPUT_LAYER)

    @classmethod
    def load(cls, folder: Path, run: PretrainRun) -> Self:
        """Read what `save` wrote with its output layer."""
        rest = load_file(folder / OUTPUT_LAYER)
        model = cls(run, np.ones(len(rest["bias"])))
        model.load_state_dict(rest | {f"body.{name}": weight for name, weight in load_file(folder / WEIGHTS).items()})
        return model

    def states(self, ids: Tensor) -> Tensor:
        """sequences × positions × width, from the last layer."""
        return self.read(self.embedded(ids))

    def embedded(self, ids: Tensor) -> Tensor:
        """sequences × positions × width, before the first layer."""
        return functional.embedding(ids, embeddings_of(self.body))

    def read(self, embedded: Tensor) -> Tensor:
        """The layers, which are the same for every arm."""
        return whole_row_states(self.body, embedded)

    def logits(self, states: Tensor, out: Tensor) -> Tensor:
        """For each hidden state, a score for the first entries, as many as `out` has columns."""
        entries = out.shape[1]
        return torch.addmm(self.bias[:entries], self.transform(states), embeddings_of(self.body)[:entries].T, out=out)

    def forward(self, examples: Examples) -> Tensor:
        """The mean loss."""
        return self.loss(self.states(examples.ids), examples)

    def loss(self, states: Tensor, examples: Examples) -> Tensor:
        """The mean loss, from the last layer's states."""
        ids, positions, targets, counted, follows = examples
        if self.full_output:
            scored, targets = states, ids.scatter(1, positions, targets)
            counted = counted.new_zeros(ids.shape).scatter(1, positions, counted)
        else:
            scored = states.gather(1, positions[..., None].expand(-1, -1, states.shape[-1]))
        hidden = self.transform(scored).flatten(0, 1)
        total = self.summed_loss(hidden, embeddings_of(self.body), self.bias, targets.flatten(), counted.flatten())
        loss = total / counted.sum().clamp_min(1)
        if self.follows is not None and follows is not None:
            loss = loss + functional.binary_cross_entropy_with_logits(self.follows(states[:, 0])[:, 0].float(), follows)
        return loss
