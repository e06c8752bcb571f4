"""The shipped protocol's bins, from token counts that put each endpoint on or beside its boundaries."""

from functools import cache

import polars as pl
import pytest

from tokenstudy.analysis.hypotheses.verdicts import verdict_tables
from tokenstudy.api.studies import load_study
from tokenstudy.errors import InputError
from tokenstudy.study.hypotheses import HypothesisSpec
from tokenstudy_tests.measure.tools import measurements
from tokenstudy_tests.studies import write_study

ENGLISH = ("en-arxiv", "en-latex", "en-python", "en-gsm8k")
POLISH = ("pl-exam", "pl-wikipedia", "pl-reviews")
FIGURES = ("tokens_u00a0", "tokens_u202f", "tokens_u2212")
UNIT = 300_000  # the baseline's tokens on every corpus, and the Polish-only arm's on Polish

shipped = cache(load_study)


def arm(english_tax, polish_costs):
    costs = polish_costs if isinstance(polish_costs, tuple) else (polish_costs,) * 3
    taxes = dict.fromkeys(ENGLISH, english_tax) | dict(zip(POLISH, costs, strict=True))
    return {corpus: [round(UNIT * (1 + tax))] for corpus, tax in taxes.items()}


def tables(science=(0.1, 0), whitespace=(0.9, 0), separators=0, tokens=(1, 1, 1), polish_tax=0.7, without=None):
    """`science` and `whitespace` are each R and the Polish costs."""
    arms = {
        "mistral": arm(0, 0),
        "polish-only": arm(polish_tax, 0),
        "separators": arm(polish_tax, separators),
        "science-slice": arm(polish_tax * science[0], science[1]),
        "science-whitespace": arm(polish_tax * whitespace[0], whitespace[1]),
        "balanced": arm(0.1, 0.03),
    }
    arms.pop(without, None)
    audits = pl.DataFrame(
        {"arm": name, "audit": "separators", "measure": figure, "corpus": None, "value": float(value)}
        for name, values in (("separators", tokens), ("polish-only", (2, 3, 3)))
        for figure, value in zip(FIGURES, values, strict=True)
    )
    return verdict_tables(shipped("science-tax").hypotheses, measurements(arms, resamples=1), audits)


def verdict(name, **scenario):
    return tables(**scenario)[0].filter(name=name)["verdict"].item()


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [
        (0.49999, "confirmed"),
        (0.5, "confirmed"),
        (0.50001, "partial"),
        (0.74999, "partial"),
        (0.75, "partial"),
        (0.75001, "refuted"),
    ],
)
def test_h1(ratio, expected):
    assert verdict("H1", science=(ratio, 0)) == verdict("H1-whitespace", whitespace=(ratio, 0)) == expected


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        (0.04999, "confirmed"),
        (0.05, "partial"),
        (0.05001, "partial"),
        (0.07999, "partial"),
        (0.08, "refuted"),
        (0.08001, "refuted"),
        ((0, 0, 0.06999), "confirmed"),
        ((0, 0, 0.07), "partial"),
        ((0.2, 0, 0), "partial"),
    ],
)
def test_h2(costs, expected):
    assert verdict("H2", science=(0.1, costs)) == verdict("H2-whitespace", whitespace=(0.1, costs)) == expected


@pytest.mark.parametrize(
    ("tokens", "cost", "expected"),
    [
        ((1, 1, 1), 0.00499, "confirmed"),
        ((1, 1, 1), 0.005, "partial"),  # 301500 / 300000 - 1 is below 0.005 in floating point
        ((1, 1, 2), 0.00499, "partial"),
        ((0, 1, 1), 0.00499, "partial"),
        ((1, 3, 1), 0.005, "refuted"),
    ],
)
def test_h3(tokens, cost, expected):
    assert verdict("H3", tokens=tokens, separators=cost) == expected


@pytest.mark.parametrize(
    ("science", "whitespace", "expected"),
    [
        ((0.5, 0.04), (0.9, 0.1), "confirmed"),
        ((0.6, 0.04), (0.9, 0.1), "partial"),
        ((0.5, 0.06), (0.9, 0.1), "partial"),
        ((0.6, 0.1), (0.9, 0.1), "partial"),
        ((0.8, 0.04), (0.5, 0.04), "partial"),
        ((0.8, 0.04), (0.5, 0.06), "refuted"),
        ((0.5, 0.1), (0.6, 0.04), "refuted"),
    ],
)
def test_allocation_beats_size(science, whitespace, expected):
    assert verdict("allocation-beats-size", science=science, whitespace=whitespace) == expected


def test_values_are_the_first_endpoints_and_the_balanced_arm_has_no_bin():
    verdicts, endpoints = tables(science=(0.3, (0.01, 0.02, 0.06)))
    values = dict(verdicts.select("name", "value").rows())
    assert (values["H1"], values["H2"], values["allocation-beats-size"]) == (0.3, 0.03, None)
    assert verdicts.filter(name="balanced")["verdict"].item() == "exploratory"
    each = endpoints.filter(hypothesis="H2", endpoint="corpus-cost")
    assert dict(each.select("part", "value").rows()) == dict(zip(POLISH, (0.01, 0.02, 0.06), strict=True))


def test_a_missing_arm_decides_nothing_that_hangs_on_it():
    assert verdict("H1", without="science-slice") == "undecided"
    assert verdict("allocation-beats-size", without="science-slice") == "undecided"
    assert verdict("allocation-beats-size", without="science-whitespace") == "confirmed"
    assert verdict("allocation-beats-size", science=(0.9, 0), without="science-whitespace") == "undecided"


@pytest.mark.parametrize("polish_tax", [0, -0.1])
def test_a_share_of_no_excess_tax_confirms_nothing(polish_tax):
    assert verdict("H1", polish_tax=polish_tax) == "undecided"


def test_an_interval_across_a_boundary_is_pointed_out():
    spec = HypothesisSpec(endpoints={"cost": {"arm": "b", "corpora": ["c"]}}, confirmed={"cost": {"below": 0.11}})
    measured = measurements({"a": {"c": [10] * 20}, "b": {"c": [10, 12] * 10}})
    row = verdict_tables({"H": spec}, measured, None)[0].row(0, named=True)
    assert (row["verdict"], row["rule"]) == ("confirmed", "confirmed if cost is below 0.11; otherwise refuted")
    assert "spans the boundary 0.11" in row["detail"]


def test_a_misspelt_figure_lists_the_real_ones():
    spec = HypothesisSpec(endpoints={"n": {"measure": "audit", "arm": "a", "audit": "cjk", "figures": ["hen"]}})
    audits = pl.DataFrame({"arm": ["a"], "audit": ["cjk"], "measure": ["han"], "corpus": [None], "value": [1.0]})
    with pytest.raises(InputError, match="It has han"):
        verdict_tables({"H": spec}, measurements({"a": {"c": [1]}}), audits)


COST = {"cost": {"arm": "a", "corpora": ["c"]}}


@pytest.mark.parametrize(
    ("hypotheses", "message"),
    [
        ({"H": {"endpoints": COST, "confirmed": {"kost": {"below": 1}}}}, "not one of its endpoints"),
        ({"H": {"endpoints": COST, "confirmed": {"cost": {}}}}, "at least one of below"),
        ({"H": {"endpoints": COST, "confirmed": "cost < 1"}}, "confirmed"),
        ({"H": {"endpoints": {"cost": {"arm": "b", "corpora": ["c"]}}}}, "no arm named 'b'"),
        ({"H": {"endpoints": {"cost": {"arm": "a"}}}}, "needs `corpora`"),
        ({"H": {"confirmed": {"G": "confirmed"}}}, "verdict of G"),
        ({"H": {"confirmed": {"G": "confirmed"}}, "G": {"confirmed": {"H": "partial"}}}, "depend on each other"),
    ],
)
def test_a_rule_that_cannot_be_judged_is_refused_on_loading(tmp_path, hypotheses, message):
    study = {"name": "s", "corpora": {"c": {"path": "c.txt"}}, "arms": {"a": {"kind": "rule", "rule": "words"}}}
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, {**study, "hypotheses": hypotheses}))


def test_the_small_study_differs_from_the_full_one_only_in_its_text():
    full, small = shipped("science-tax"), shipped("science-tax-small")
    assert len(full.arms) == 14
    assert (small.hypotheses, small.gates, small.atlas) == (full.hypotheses, full.gates, full.atlas)
    for name, spec in full.arms.items():
        assert small.arms[name].settings() == spec.settings()
        if spec.train:
            assert small.arms[name].train.mix == spec.train.mix
            assert (small.arms[name].train.bytes, spec.train.bytes) == (15_000_000, 2**30)
