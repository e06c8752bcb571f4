"""The arithmetic that a training token costs: matrix products, forward and backward, without the optimiser's."""

from dataclasses import dataclass

from tokenstudy.training.runs import PretrainRun, Shape
from tokenstudy.training.special_ids import model_entries

# A weight takes a multiplication and an addition in the forward pass, and twice that in the backward pass.
PER_WEIGHT = 6


@dataclass(frozen=True)
class TokenFlops:
    """Floating-point operations for one token of training text."""

    body: float  # the same for every arm
    output: float  # grows with the vocabulary

    @property
    def total(self) -> float:
        """The layers and the output layer together."""
        return self.body + self.output


def position_flops(shape: Shape) -> float:
    """The layers' cost for one position in a full context."""
    feed_forward = (2 if shape.architecture == "bert" else 3) * shape.feed_forward
    return PER_WEIGHT * shape.layers * shape.width * (4 * shape.width + feed_forward + 2 * shape.context)


def token_flops(run: PretrainRun, vocab_size: int, *, full_output: bool = False) -> TokenFlops:
    """With `full_output`, the cost if every position were scored and not only those in the loss."""
    shape = run.shape
    scored = shape.context if full_output else run.scored
    body = shape.context * position_flops(shape) + scored * PER_WEIGHT * shape.width**2
    output = scored * PER_WEIGHT * shape.width * model_entries(vocab_size)
    return TokenFlops(body / run.sequence_tokens, output / run.sequence_tokens)
