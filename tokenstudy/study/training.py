"""The sections that set up pretraining, fine-tuning and the retrofit."""

from typing import Literal

from tokenstudy.study.fields import Count, Name, Section, Seed


class ModelSpec(Section):
    layers: Count = 2
    width: Count = 96
    context: Count = 64


class Control(Section):
    arm: Name
    budget: str


class TrainingSpec(Section):
    arms: list[Name] | None = None  # default: every arm that has a vocabulary
    objective: Literal["masked", "causal"] = "masked"
    model: ModelSpec = ModelSpec()
    tokens: Count = 1_000_000
    budgets: list[str] = ["equal-tokens"]
    controls: list[Control] = []
    seeds: list[Seed] = [0]
    pretrain_seeds: list[Seed] = [0]


class RetrofitSpec(Section):
    encoder: str
