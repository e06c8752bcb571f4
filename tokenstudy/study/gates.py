"""The section that declares gates beyond those that every arm gets."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from tokenstudy.study.arm import ArmSpec
from tokenstudy.study.fields import Count, Name, Reference, Section, Unhashed

Id = Annotated[int, Field(ge=0)]


class Gate(Section):
    arms: Annotated[list[Name] | None, Unhashed] = None  # default: every arm that is trained here

    def covers(self, name: str, arm: ArmSpec) -> bool:
        return arm.learns if self.arms is None else name in self.arms

    def references(self) -> Iterator[Reference]:
        return (("arm", name) for name in self.arms or ())


class LayoutGate(Gate):
    """G1: the fast tokenizer's pipeline and ids. What is left out is not checked."""

    model: Literal["BPE", "Unigram", "WordPiece", "WordLevel"] | None = None
    normalizer: list[str] | None = None  # the types of its steps, as tokenizer.json names them
    pre_tokenizer: list[str] | None = None
    decoder: list[str] | None = None
    vocab_size: Count | None = None
    first_ids: list[str] | None = None  # the pieces at 0, 1, 2...
    bytes_at: Id | None = None  # the id of <0x00>, with the other 255 in order after it
    adds: list[str] | None = None  # the special tokens put around a text
    reference: Annotated[Name | None, Unhashed] = None  # a pretrained arm whose layout the trained arms must share

    def references(self) -> Iterator[Reference]:
        yield from super().references()
        if self.reference:
            yield "arm", self.reference


class SingleDigitsGate(Gate):
    """G2: every digit of a number is a token of its own."""


class ConversionGate(Gate):
    """G4: the arm and its fast tokenizer give the same ids."""

    lines: Count = 10_000


class SeparatorsGate(Gate):
    """G5: these characters have entries of their own in the arms `present_in`, and in no other."""

    characters: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)]
    present_in: Annotated[list[Name], Unhashed]
    first_id: Id | None = None

    def covers(self, name: str, arm: ArmSpec) -> bool:
        return name in self.present_in or super().covers(name, arm)

    def references(self) -> Iterator[Reference]:
        yield from super().references()
        yield from (("arm", name) for name in self.present_in)


class GatesSpec(Section):
    layout: LayoutGate | None = None
    single_digits: SingleDigitsGate | None = None
    conversion: ConversionGate | None = None
    separators: SeparatorsGate | None = None
    retrain: list[Name] = []  # G3: arms that are trained a second time, and must come out the same

    @field_validator("single_digits", "conversion", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return ({} if value else None) if isinstance(value, bool) else value

    def references(self) -> Iterator[Reference]:
        return (("arm", name) for name in self.retrain)

    def of_arm(self, name: str, arm: ArmSpec) -> "GatesSpec":
        """The gates that are stored with this arm's tokenizer."""
        declared = {field: gate for field, gate in self if isinstance(gate, Gate) and gate.covers(name, arm)}
        return GatesSpec.model_validate(declared)
