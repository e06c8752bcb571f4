"""How long the partitions that are still to be built will take."""

from statistics import fmean

from tokenstudy.orchestration.survey import Survey
from tokenstudy.orchestration.wiring import Node

RUN_OVERHEAD_SECONDS = 0.4
UNTIMED_STEP_SECONDS = 2.0  # for a step that trains no model and has never run


def seconds_from_experience(survey: Survey, wanted: list[Node]) -> dict[Node, float | None]:
    """What the other partitions of the same asset took; None for a kind of training that has not been timed."""
    typical: dict[str, float | None] = {}
    for name in dict.fromkeys(node.asset for node in wanted):
        asset = survey.wiring.assets[name]
        timings = [built.seconds for node in asset.nodes if (built := survey[node].previous)]
        untimed = None if asset.declaration.trains else UNTIMED_STEP_SECONDS
        typical[name] = fmean(timings) + RUN_OVERHEAD_SECONDS if timings else untimed
    return {node: typical[node.asset] for node in wanted}


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
