"""The sections that say which text is trained on and which is held out."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tokenstudy.study.fields import Bytes, Name, Refers, Section

HELD_OUT = "held-out"  # the held-out text's name wherever a corpus is expected

# What is done about near duplicates across a split. `unscored`: the split ignores them, and they are left out of what
# is scored. `group`: each group of them stays on one side. `keep`: they are not looked for.
NearDuplicates = Literal["unscored", "group", "keep"]
Shares = Annotated[dict[Name, Annotated[float, Field(gt=0, allow_inf_nan=False)]], Field(min_length=1)]


def _list_means_equal_shares(mix: Any) -> Any:
    return dict.fromkeys(map(str, mix), 1) if isinstance(mix, list) else mix


class TrainSpec(Section):
    """A `train` section: each corpus's share of `bytes` of training text. Without `bytes`, all the text is used."""

    mix: Annotated[Shares, BeforeValidator(_list_means_equal_shares), Refers("training corpus")]
    bytes: Bytes | None = None
    order: Literal["start", "spread"] = "start"  # where in each corpus its share is taken from

    @property
    def takes_starts(self) -> bool:
        """Whether the end of a corpus may go unseen."""
        return self.bytes is not None and self.order == "start"

    def settings(self, *, without: tuple[str, ...] = ()) -> dict[str, Any]:
        """The default `order` is left out, so a section without the key has the fingerprint that it always had."""
        return super().settings(without=(*without, "order") if self.order == "start" else without)


class HeldOutSpec(Section):
    """The `held_out` section: how much of each training corpus is kept from all training, to be scored on."""

    share: Annotated[float, Field(gt=0, lt=1)] = 0.02
    max_bytes: Bytes = 500_000  # from each training corpus
