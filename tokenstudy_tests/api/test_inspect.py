import json
import math
import subprocess
import sys

import pytest
import sentencepiece

import tokenstudy
from tokenstudy_tests.arms.making import BERT, GPT2, MISTRAL, arm, folder_of
from tokenstudy_tests.studies import cli, rows


@pytest.mark.hub
def test_a_row_for_each_token():
    found = rows("inspect", "-t", GPT2, "-t", BERT, "-t", "rule:whitespace", " hello😀")
    assert [tuple(row.values()) for row in found] == [
        (GPT2, "Ġhello", 23748, 0, 6, False, " hello"),
        (GPT2, "ðŁĺ", 47249, 6, 7, False, r"\xf0\x9f\x98"),
        (GPT2, "Ģ", 222, 6, 7, False, r"\x80"),
        (BERT, "[UNK]", 100, 1, 7, True, "[UNK]"),
        ("rule:whitespace", "hello😀", None, 1, 7, False, "hello😀"),
    ]
    assert tokenstudy.inspect([GPT2, BERT, "rule:whitespace"], " hello😀").to_dicts() == found


def test_text_is_inert_in_the_terminal():
    for options in ([], ["--explain"]):
        output = cli("inspect", "-t", "rule:whitespace", "[/bold] \x1b[31m", *options).stdout
        assert "[/bold]" in output
        assert r"\x1b[31m" in output
        assert "\x1b" not in output


def test_without_a_text_it_reads_lines():
    assert "rule:words: 3 tokens" in cli("inspect", "-t", "rule:words", input="a\n\nb, c\n").stdout
    found = json.loads(cli("inspect", "-t", "rule:words", "--format", "json", input="a\r\nb\u2028c\n").stdout)
    assert [(row["line"], row["piece"]) for row in found] == [(1, "a"), (2, "b"), (2, "c")]


@pytest.mark.parametrize("format", ["table", "csv", "json"])
@pytest.mark.parametrize("options", [[], ["--explain"]])
@pytest.mark.parametrize("text", ["", "a b"])
def test_every_format(format, options, text):
    assert (
        cli("inspect", "-t", "rule:words", "-t", folder_of("unigram"), text, "--format", format, *options).exit_code
        == 0
    )


@pytest.mark.hub
def test_explanations_name_the_steps():
    steps = tokenstudy.explain([GPT2, BERT], "farther").to_dicts()
    assert [step["pieces"] for step in steps if step["action"] == "result"] == [["f", "art", "her"], ["farther"]]
    merges = [step["action"] for step in steps if step["action"].startswith("merge")]
    assert merges == ["merge 3: h + e", "merge 28: a + r", "merge 117: he + r", "merge 178: ar + t"]


def test_unigram_probabilities_agree_with_sentencepiece():
    processor = sentencepiece.SentencePieceProcessor(model_file=str(folder_of("unigram") / "tokenizer.model"))
    cuts = processor.nbest_encode("wrapped", nbest_size=500, return_type=int)
    weights = [math.exp(sum(map(processor.get_score, ids))) for ids in cuts]
    shown = [move.probability for move in arm("unigram").explain("wrapped").moves if move.probability]
    assert 5 < len(cuts) < 500
    assert shown == pytest.approx([weight / sum(weights) for weight in weights[:5]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-t", "rule:wrods", "a"], "The rules are"),
        (["-t", "rule:words+upper", "a"], "The switches are"),
        (["-t", "./missing/tokenizer.json", "a"], "no such file"),
        (["-t", "", "a"], "is empty"),
        (["-t", f"{MISTRAL}@gpt2", "a"], "no rank file"),
        (["-t", "rule:words", "a\udcff"], "not valid UTF-8"),
        (["-t", "rule:words", "--explain", "a" * 2000], "at a time"),
    ],
)
def test_bad_input(arguments, message):
    result = cli("inspect", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_it_starts_without_the_slow_libraries():
    code = (
        "import sys; from tokenstudy.cli.main import app\n"
        f"app(['inspect', '-t', {MISTRAL!r}, 'a'], standalone_mode=False)\n"
        "slow = {'transformers', 'torch', 'polars', 'pyarrow', 'numpy', 'dagster', 'jieba', 'huggingface_hub'}\n"
        "sys.exit(str(slow & set(sys.modules)) if slow & set(sys.modules) else 0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
