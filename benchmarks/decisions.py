"""Simulated studies with a known truth: how often a winner is declared, rightly and wrongly."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from benchmarks.rows import Row
from tokenstudy.analysis.decision import influence
from tokenstudy.analysis.decision.comparisons import Rules, compare
from tokenstudy.analysis.decision.evidence import Contest, Results
from tokenstudy.analysis.decision.lineups import Exposure, Run
from tokenstudy.study.decision import DecisionSpec

ACCURACY = 0.8
SHARED_DIFFICULTY = 0.8  # of a row's variance; the rest is half the arm's own and half the seed's
CONTEST = Contest("task", "default", "all", "accuracy")


@dataclass(frozen=True)
class Design:
    name: str
    arms: int = 4
    seeds: int = 3
    pretrain_seeds: int = 1
    rows: int = 1000
    seed_sd: float = 0.008
    pretrain_sd: float = 0.0
    unstable_arm: float = 1.0  # how many times as far the first arm's seeds stray


DESIGNS = [
    Design("4 arms, 3 seeds"),
    Design("2 arms, 3 seeds", arms=2),
    Design("4 arms, 3 seeds, 5,000 rows", rows=5000, seed_sd=0.02),
    Design("4 arms, 3 seeds, one arm 5 times as unstable", unstable_arm=5),
    Design("4 arms, 3 x 2 seeds", pretrain_seeds=3, seeds=2, pretrain_sd=0.015),
    Design("4 arms, 1 seed, spread as assumed", seeds=1),
]
# What the intervals cannot cover, measured so that the docs can say how much it matters.
BEYOND_THE_DESIGN = [
    Design("4 arms, 1 seed, spread 3 times the assumed", seeds=1, seed_sd=0.024),
    Design("4 arms, 3 seeds, one pretraining seed that strays by 0.015", pretrain_sd=0.015),
]


def simulate(design: Design, generator: np.random.Generator, lead: float) -> list[dict]:
    """One study's comparisons. The first arm's true accuracy is `lead` above the others'."""
    own = np.sqrt((1 - SHARED_DIFFICULTY) / 2)
    difficulty = np.sqrt(SHARED_DIFFICULTY) * generator.standard_normal(design.rows)
    results: Results = {}
    for arm in range(design.arms):
        for_arm = difficulty + own * generator.standard_normal(design.rows)
        seed_sd = design.seed_sd * (design.unstable_arm if arm == 0 else 1)
        for pretrain_seed in range(design.pretrain_seeds):
            pretrained = ACCURACY + lead * (arm == 0) + generator.normal(0, design.pretrain_sd)
            for seed in range(design.seeds):
                accuracy = np.clip(pretrained + generator.normal(0, seed_sd), 0, 1)
                correct = for_arm + own * generator.standard_normal(design.rows) < ndtri(accuracy)
                scored = influence.accuracy(correct, np.ones_like(correct))
                results.setdefault(Run(str(arm), "budget"), {})[pretrain_seed, seed] = scored
    spec = DecisionSpec()
    return compare({CONTEST: results}, Exposure(None), Rules(CONTEST, [], spec.alpha, spec.seed_spread))[0].to_dicts()


def rates(design: Design, studies: int) -> tuple[float, float, float]:
    """With no true difference: the share of studies with any `>`, and their mean detectable difference.

    Then the share that find a lead of that size.
    """
    generator = np.random.default_rng(0)

    def first_pair(rows: list[dict]) -> dict:
        return next(row for row in rows if {row["arm"], row["other"]} == {"0", "1"})

    null = [simulate(design, generator, 0) for _ in range(studies)]
    wrong = np.mean([any(row["verdict"] == "better" for row in rows) for rows in null])
    detectable = float(np.mean([first_pair(rows)["detectable"] for rows in null]))
    planted = [first_pair(simulate(design, generator, detectable)) for _ in range(studies)]
    return (
        float(wrong),
        detectable,
        float(np.mean([(row["arm"], row["verdict"]) == ("0", "better") for row in planted])),
    )


def measure(quick: bool) -> list[Row]:
    rows = []
    for design in [*DESIGNS, *BEYOND_THE_DESIGN]:
        wrong, detectable, found = rates(design, 50 if quick else 1000)
        covered = design in DESIGNS
        rows.append(
            Row(
                work=f"false winners: {design.name}",
                ours=f"a lead of {detectable:.3f} is found in {found:.0%}",
                baseline="no true difference",
                result=f"{wrong:.1%}",
                target="at most about 5%" if covered else "",
                met=wrong <= 0.06 if covered else None,
            )
        )
    return rows
