import doctest
import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenstudy.modelling import spelling
from tokenstudy.modelling.pretraining import byte_figures
from tokenstudy.modelling.retrofit import spaced
from tokenstudy.modelling.scores import PREDICTIONS, metrics_of, varied_answers
from tokenstudy.modelling.spelling import Charge, spelling_charge


def test_the_worked_example_holds():
    assert doctest.testmod(spelling) == (0, 1)


def test_only_an_exact_round_trip_is_free():
    assert spelling_charge("Hello", "Hello") == Charge(0, False)
    assert spelling_charge("Hello", "hello") == spelling_charge("a,b c", "a , b c") == Charge(40, True)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("ab 天"), st.booleans()), min_size=1))
def test_deleting_costs_at_least_eight_bits_a_byte(characters):
    source = "".join(character for character, _ in characters)
    decoded = "".join(character for character, kept in characters if kept)
    assert spelling_charge(source, decoded).spelling_bits >= 8 * (len(source.encode()) - len(decoded.encode()))


def test_bits_per_byte_is_a_ratio_of_sums_with_the_charge_in_it():
    documents = pl.DataFrame({"bytes": [10, 990], "spelling_bits": [80.0, 20.0], "rewritten": [True, False]})
    figures = byte_figures(1900 * math.log(2), documents)
    assert figures == {"bits_per_byte": pytest.approx(2), "spelling_bits_per_byte": 0.1, "comparable": True}
    assert not byte_figures(1, documents.with_columns(rewritten=True))["comparable"]


def test_metrics_worked_by_hand():
    chances = [0.1, 0.6, 0.4, 0.9, 0.7]
    predictions = pl.DataFrame(
        {"label": list("nnyyy"), "predicted": list("nynyy"), "probabilities": [[1 - p, p] for p in chances]}
    )
    expected = {"accuracy": 3 / 5, "macro_f1": (1 / 2 + 2 / 3) / 2, "auc": 5 / 6}
    assert metrics_of(predictions, ["n", "y"]) == pytest.approx(expected)
    assert metrics_of(predictions[3:], ["n", "y"]) == {"accuracy": 1, "macro_f1": 1}


def test_spacing_puts_one_space_between_characters():
    assert spaced("净利 48%\n") == "净 利 4 8 %"


def test_a_model_that_always_gives_one_answer_is_named(tmp_path):
    for name, answers in {"stuck": ["a", "a"], "varied": ["a", "b"]}.items():
        (tmp_path / name).mkdir()
        pl.DataFrame({"predicted": answers}).write_parquet(tmp_path / name / PREDICTIONS)
    assert varied_answers("scores", {"varied": tmp_path / "varied"}).passed
    check = varied_answers("scores", {name: tmp_path / name for name in ("varied", "stuck")})
    assert (check.passed, check.blocking) == (False, False)
    assert "1 of the 2 models in `scores`, such as stuck" in check.detail
