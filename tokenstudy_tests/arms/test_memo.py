"""SentencePiece BPE from remembered stretches, and WordPiece decoded from a table: each equal to its library."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokenstudy.arms.edges import EDGE_STRINGS
from tokenstudy.arms.engines import memo
from tokenstudy.arms.engines.fast import SHORTCUT_AFTER_CHARACTERS
from tokenstudy_tests.arms.making import BERT, MISTRAL, arm, make, mixed_text, published, quick, shared_texts, texts

AWKWARD = [*EDGE_STRINGS, "", "▁", "a▁ ▁b", "\uffff", "THE THETHE", "\0"]


@quick
@given(batch=st.lists(texts, min_size=1, max_size=4))
@pytest.mark.parametrize("name", ["bpe", "bpe-symbols", "mistral"])
def test_remembered_stretches_give_sentencepieces_ids(name, batch):
    tokenizer = published(MISTRAL) if name == "mistral" else arm(name)
    assert tokenizer.memo.encode_batch(batch) == tokenizer.encode_plainly(batch)


@pytest.mark.parametrize("options", [{}, {"dummy_prefix": False}, {"symbols": ["e▁t", "::"], "split_digits": True}])
def test_also_after_it_has_forgotten_them(tmp_path, options, monkeypatch):
    monkeypatch.setattr(memo, "MAX_REMEMBERED_BYTES", 100)
    tokenizer, _ = make(tmp_path, mixed_text(), kind="bpe", vocab_size=700, **options)
    for batch in (mixed_text(), AWKWARD, [""], mixed_text()):
        assert tokenizer.memo.encode_batch(batch) == tokenizer.encode_plainly(batch)
    tokenizer.memo.encode_batch(["one"])
    assert len(tokenizer.memo._known) <= 4


@pytest.mark.shared
@pytest.mark.parametrize("file", ["science/train/latex.jsonl.gz", "zh/pretrain/headlines.jsonl.gz"])
def test_large_batches_of_real_text_take_that_path(file, monkeypatch):
    tokenizer, batch = published(MISTRAL), shared_texts(file)[:3000]
    batch = [text[:300] for text in batch * 3]
    plain = tokenizer.encode_plainly(batch)
    monkeypatch.setattr(tokenizer, "encode_plainly", None)
    assert tokenizer.encode_batch(batch) == plain


def test_no_memo_where_stretches_depend_on_each_other(tmp_path):
    normalising, _ = make(tmp_path, mixed_text(), kind="bpe", vocab_size=700, normalizer="nfkc")
    assert [each.memo for each in (normalising, arm("bpe-lossy"), arm("unigram"))] == [None] * 3


@quick
@given(batch=st.lists(st.lists(st.one_of(st.integers(0, 6), st.integers(0, 499)), max_size=6), max_size=4))
def test_wordpiece_decodes_any_ids_as_the_library_does(batch):
    assert arm("wordpiece").piecewise.decode_batch(batch) == arm("wordpiece").decode_plainly(batch)


@pytest.mark.hub
def test_berts_clean_up_of_punctuation_is_kept():
    tokenizer = published(BERT)
    batch = [*mixed_text(), *AWKWARD, "🫠 . do not , it 's n't ?", "x " * SHORTCUT_AFTER_CHARACTERS]
    encoded = tokenizer.encode_batch(batch)
    assert tokenizer.decode_batch(encoded) == tokenizer.decode_plainly(encoded)
    assert len(tokenizer.piecewise) > 500
    assert arm("byte-bpe").piecewise is None
