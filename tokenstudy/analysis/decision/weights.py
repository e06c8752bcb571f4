"""Several corpora as one figure: pooled by their size, or by the weights in `decision.corpora`."""

from collections.abc import Mapping, Sequence

Corpora = Sequence[str] | Mapping[str, float]


def scales(corpora: Corpora, sizes: Mapping[str, float]) -> dict[str, float]:
    """What each corpus's total is multiplied by, so that the products add up to a rate. Only those with a size count.

    With the sizes 10 and 30, a list gives 1/40 each, and equal weights give 1/20 and 1/60.
    """
    present = [name for name in corpora if sizes.get(name)]
    weights = {name: corpora[name] if isinstance(corpora, Mapping) else sizes[name] for name in present}
    return {name: weight / sum(weights.values()) / sizes[name] for name, weight in weights.items()}
