"""What one training asks of a GPU, and so whether it may share one. These are estimates, and err on the large side."""

from dataclasses import dataclass
from typing import Self

from tokenstudy.training.flops import position_flops, token_flops
from tokenstudy.training.hardware import runs_per_gpu
from tokenstudy.training.runs import PretrainRun, Shape
from tokenstudy.training.special_ids import model_entries

# Python takes some milliseconds to launch a step. With less arithmetic than this, a GPU mostly waits for it.
SMALL_STEP_FLOPS = 1e11
CONTEXT_BYTES = 1e9  # CUDA's own, with its libraries' kernels and workspaces
SLACK = 1.5  # for blocks that the allocator keeps and cannot reuse
WEIGHT_BYTES = 24  # in float32: the weight, its gradient, two moments and the optimiser's copies
LOGIT_BYTES = 16  # the logit, its logarithm of a probability, and their gradients
# A GPU's time goes with the launches, so it scores in larger pieces than a CPU.
GPU_SCORED_LOGITS = 2**24
GPU_PREDICTION_TOKENS = 32_000
EVALUATION_TOKENS = 4096


@dataclass(frozen=True)
class Demand:
    """Memory at the peak, without CUDA's own, and the arithmetic of one step."""

    bytes: float
    step_flops: float

    @classmethod
    def of_pretraining(cls, run: PretrainRun, vocab_size: int) -> Self:
        """It also covers the run's evaluation, and scoring more text with its model."""
        shape, entries = run.shape, model_entries(vocab_size)
        step = run.batch * (shape.context * shape.layers * _layer_bytes(shape) + run.scored * entries * LOGIT_BYTES)
        evaluation = max(EVALUATION_TOKENS, 4 * shape.context) * _layer_bytes(shape) + GPU_SCORED_LOGITS * LOGIT_BYTES
        flops = run.step_tokens * token_flops(run, vocab_size).total
        return cls(_weight_bytes(shape, entries) + max(step, evaluation), flops)

    @classmethod
    def of_finetuning(cls, shape: Shape, entries: int, batch: int) -> Self:
        """As if every row filled `shape.context`. It also covers prediction."""
        tokens = batch * shape.context
        activations = max(tokens * shape.layers, GPU_PREDICTION_TOKENS + shape.context) * _layer_bytes(shape)
        return cls(_weight_bytes(shape, entries) + activations, tokens * position_flops(shape))

    def shares_of(self, gpu_bytes: float) -> int:
        """Into how many shares a GPU with this much memory is cut for this run: 1 if the run needs all of it."""
        # Every run that shares must fit the same share, or together they might not fit the GPU.
        fits = CONTEXT_BYTES + SLACK * self.bytes <= gpu_bytes / runs_per_gpu()
        return runs_per_gpu() if fits and self.step_flops <= SMALL_STEP_FLOPS else 1


def _weight_bytes(shape: Shape, entries: int) -> int:
    layers = shape.layers * (4 * shape.width + 3 * shape.feed_forward)
    return WEIGHT_BYTES * shape.width * (layers + entries + shape.context + shape.width)


def _layer_bytes(shape: Shape) -> int:
    """What a layer keeps of one position in float32, even if attention falls back to writing out its scores."""
    return 4 * (24 * shape.width + 5 * shape.feed_forward + 3 * shape.heads * shape.context)
