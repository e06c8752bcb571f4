"""The cheapest edit that would settle an undecided study, as a line of YAML with its minutes.

It takes the gaps and variances that were seen as true, so it is a forecast.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from tokenstudy.analysis.decision.judgement import UNDECIDED, Judgement, unsampled

SEED_COUNTS = (3, 4, 5, 6, 8, 10, 15, 20)
POWER = 0.7  # aiming at the margin exactly would miss it half of the time

Edit = dict[str, Any]


@dataclass(frozen=True)
class Means:
    """What the study could add, and what its steps took."""

    seeds: list[int] = field(default_factory=list)  # `training.pretrain_seeds`
    in_waves: bool = False
    seed_seconds: Mapping[str, float] = field(default_factory=dict)  # of one pretraining seed's models, by arm
    other_seconds: float = 0.0  # of the other steps that more rows would have built again
    more_rows: Mapping[float, Edit] = field(default_factory=dict)  # by how many times the rows the edit gives


def next_step(judged: Judgement, means: Means) -> str | None:
    """None unless the study is undecided between some arms."""
    outcome, arm = judged.choice
    if outcome != UNDECIDED or arm is None or not judged.deciding:
        return None
    options = sorted(_options(judged, means, judged.entries[arm]["pretrain_seeds"]), key=lambda option: option[0])
    one_seed = unsampled(judged.deciding)
    for seconds, edit, more in options:
        # How far pretraining seeds stray is not known until there are several, so three come first.
        if more["seeds"] == 3 if one_seed else _settles(judged, more):
            return _line(edit, _minutes(seconds))
    if math.isfinite(at_worst := judged.risks.at_worst[arm]) and (margin := math.ceil(at_worst * 1000) / 1000) < 1:
        return _line({"decision": {"margin": margin}}, "0 minutes: it accepts the risk, which only more text would cut")
    return "# Add documents or test rows: too few carry the weight for any interval."


def _options(judged: Judgement, means: Means, now: int | None) -> Iterator[tuple[float, Edit, dict[str, Any]]]:
    arms = judged.in_the_running if means.in_waves else list(means.seed_seconds)
    each = sum(means.seed_seconds.get(arm, 0) for arm in arms)
    for seeds in [now, *(count for count in SEED_COUNTS if now and count > now)]:
        edit: Edit = {}
        if seeds and seeds != now:
            unused = [seed for seed in range(seeds + len(means.seeds)) if seed not in means.seeds]
            listed = {"training": {"pretrain_seeds": [*means.seeds, *unused][:seeds]}}
            edit = {"decision": {"max_pretrain_seeds": seeds}} if means.in_waves else listed
            yield each * (seeds - (now or 0)), edit, {"seeds": seeds}
        for times, rows in means.more_rows.items():
            more = {"seeds": seeds if seeds != now else None, "times_rows": times}
            yield means.other_seconds + each * (seeds or 0), edit | rows, more


def _settles(judged: Judgement, more: dict[str, Any]) -> bool:
    """A winner is no risk at all, so this covers either way of being decided."""
    return min(judged.risks_with(power=POWER, **more).at_worst.values()) <= judged.spec.margin


def _minutes(seconds: float) -> str:
    return "under 2 minutes" if seconds < 120 else f"about {seconds / 60:.0f} minutes, shared among the jobs"


def _line(edit: Edit, remark: str) -> str:
    written = yaml.safe_dump(edit, default_flow_style=True, allow_unicode=True, sort_keys=False, width=10**6).strip()
    return f"{written[1:-1] if len(edit) == 1 else written}  # {remark}"
