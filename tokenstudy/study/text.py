"""The sections that say which text is trained on and which is held out."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from tokenstudy.study.fields import Bytes, Name, Section

HELD_OUT = "held-out"  # the held-out text's name wherever a corpus is expected


class TrainSpec(Section):
    mix: Annotated[dict[Name, Annotated[float, Field(gt=0, allow_inf_nan=False)]], Field(min_length=1)]
    bytes: Bytes | None = None

    @field_validator("mix", mode="before")
    @classmethod
    def _list_means_equal_shares(cls, mix: Any) -> Any:
        return dict.fromkeys(map(str, mix), 1) if isinstance(mix, list) else mix


class HeldOutSpec(Section):
    share: Annotated[float, Field(gt=0, lt=1)] = 0.02
    max_bytes: Bytes = 500_000  # from each training corpus
