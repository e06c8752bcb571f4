"""What each arm costs on the corpora that the decision is about, with its loss beside it."""

from dataclasses import dataclass

from tokenstudy.analysis.decision.evidence import TOKENS_FOR_A_LOST_CHARACTER
from tokenstudy.tables.lookup import Row, Tables, grouped


@dataclass(frozen=True)
class Cost:
    """One arm's price. `flops_per_byte` is None unless a model was pretrained with it."""

    tokens: float  # for 1,000 characters
    lost_share: float
    flops_per_byte: float | None  # in pretraining

    @property
    def charged_tokens(self) -> float:
        """For 1,000 characters, with lost ones paid for: 250 tokens and a 1% loss give 290."""
        return self.tokens + TOKENS_FOR_A_LOST_CHARACTER * 1000 * self.lost_share

    @property
    def charged_flops(self) -> float | None:
        """For a byte of text, had the arm kept all of it."""
        return self.flops_per_byte * self.charged_tokens / self.tokens if self.flops_per_byte and self.tokens else None

    @property
    def columns(self) -> Row:
        """As the result tables name them."""
        return {"tokens_per_1000_characters": self.tokens, **vars(self)}


def arm_costs(tables: Tables, corpora: list[str], *, with_flops: bool = True) -> dict[str, Cost]:
    """By arm, as ratios of sums over `corpora`. Without `with_flops`, the `pretraining` table is not read."""
    costs = {}
    for (arm,), rows in grouped([row for row in tables.rows("atlas") if row["corpus"] in corpora], "arm").items():
        characters, tokens, lost = (sum(row[c] for row in rows) for c in ("characters", "tokens", "lost_characters"))
        runs = tables.rows("pretraining", arm=arm) if with_flops else []
        runs = [run for run in runs if run["flops"] and run["bytes"]]
        flops = sum(run["flops"] for run in runs) / sum(run["bytes"] for run in runs) if runs else None
        costs[arm] = Cost(1000 * tokens / characters, lost / characters, flops)
    return costs
