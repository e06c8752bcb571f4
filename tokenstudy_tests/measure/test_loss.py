import sysconfig
from pathlib import Path

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenstudy.measure.audits.cuts import cut_texts
from tokenstudy.measure.audits.hard_texts import HARD_TEXTS
from tokenstudy.measure.audits.loss import causes_of_loss
from tokenstudy.measure.counts import count_batch
from tokenstudy.measure.loss import lost_characters
from tokenstudy_tests.measure.tools import BERT, GPT2, MISTRAL, XLMR, opened, trained

seeded = settings(derandomize=True, database=None, deadline=None)
ALPHABET = "ab \n\t\u00a0天"


def counted(tokenizer, text):
    return count_batch(tokenizer, [text]).to_pylist()[0]


@seeded
@given(st.lists(st.tuples(st.sampled_from(ALPHABET), st.booleans())))
def test_where_characters_are_only_deleted_the_loss_is_their_number(marked):
    source, decoded = "".join(each for each, _ in marked), "".join(each for each, kept in marked if kept)
    assert lost_characters(source, decoded) == len(source) - len(decoded)


@pytest.mark.parametrize(
    ("source", "decoded", "lost"),
    [
        ("a 天 b", "a  b", 1),  # two runs become one
        ("a b", "a  b", 0),
        ("a\tb", "a b", 1),
        ("f(a,b):    c", "f ( a , b ) : c", 3),  # added spaces do not pay for the indent
        ("a    b    c,d", "a    b c , d", 3),
        ("x" + " " * 1_000_000 + "\n", "x" + " " * 999_999, 2),
    ],
    ids=range(6),
)
def test_whitespace_worked_by_hand(source, decoded, lost):
    assert lost_characters(source, decoded) == lost


def test_an_arm_without_the_line_feed_loses_only_line_feeds(tmp_path):
    code = Path(sysconfig.get_path("stdlib"), "bisect.py").read_text(encoding="utf-8")
    tokenizer = trained(tmp_path, code.splitlines(), "char")
    assert counted(tokenizer, "if x:\n        y")["lost_characters"] == 1
    assert counted(tokenizer, code)["lost_characters"] == code.count("\n")
    causes = causes_of_loss(tokenizer, *cut_texts(tokenizer, [code]))
    assert causes == {"unknowns": {"\n": code.count("\n")}, "normalisation": {}, "dropping": {}}


@pytest.mark.hub
@pytest.mark.parametrize(("text", "lost"), [("f(a,b):\n    g(c,d)", 4), ("Hello World", 2), ("a,b", 0)])
def test_what_uncased_bert_loses(text, lost):
    row = counted(opened(BERT), text)
    assert (row["lost_characters"], row["round_trip"]) == (lost, False)


@pytest.mark.hub
@pytest.mark.parametrize(("reference", "lost"), [(BERT, 4), (XLMR, 4), (GPT2, 0), (MISTRAL, 0)])
def test_a_lost_newline_and_indent_are_reported(reference, lost):
    row = counted(opened(reference), "for x in y:\n    pass")
    assert (row["lost_characters"], row["round_trip"]) == (lost, not lost)


@pytest.mark.hub
def test_the_audits_causes_add_up_to_the_counted_loss():
    tokenizer = opened(BERT)
    for cut in cut_texts(tokenizer, HARD_TEXTS):
        by_cause = [found.total() for found in causes_of_loss(tokenizer, cut).values()]
        assert sum(by_cause) == counted(tokenizer, cut.text)["lost_characters"]


def test_silent_dropping_is_a_loss_with_no_unknown(tmp_path):
    pipeline = tokenizers.Tokenizer(tokenizers.models.BPE())
    pipeline.train_from_iterator(["cat", "cap", "can"], tokenizers.trainers.BpeTrainer(show_progress=False))
    pipeline.save(str(tmp_path / "tokenizer.json"))
    row = counted(opened(str(tmp_path / "tokenizer.json")), "bat")
    assert (row["unknown_tokens"], row["lost_characters"], row["round_trip"]) == (0, 1, False)
