import json

import pytest
import tokenizers

import tokenstudy
from tokenstudy.corpora.morphemes import read_morphemes
from tokenstudy.errors import InputError
from tokenstudy.study.measures import MorphemesSpec
from tokenstudy_tests.studies import cli

GOLD = [["un", "kind", "ly"], ["word", "s"], ["żółw", "ie"], ["cat"]]
PAIRS = [("".join(word), word) for word in GOLD]


def rows(template, mark=" "):
    return "".join(template.format(word, mark.join(parts)) + "\n" for word, parts in PAIRS)


def read(folder, name, content, **keys):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    notices = []
    return read_morphemes(MorphemesSpec(path=folder / name, **keys), notices)[name], " ".join(notices)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.tsv", rows("{}\t{}")),
        ("sigmorphon.tsv", rows("{}\t{}\t010", " @@")),
        ("named.csv", "Gold list\n\nid;Segmentation;Word\n" + rows("7;{1};{0}", "|")),
        ("excel.csv", ("\ufeffword,morphemes\n" + rows("{},{}", "-")).replace("\n", "\r\n")),
        ("wide.txt", rows("{}\t{}", "+").encode("utf-16")),
        ("one-column.txt", rows("{1}", "-")),
        ("bars.txt", rows("{1}", "|")),
        ("spaces.txt", rows("{} {}")),
        ("morfessor.txt", rows("12 {1}", " + ")),
        ("lists.jsonl", "\n".join(json.dumps({"morphemes": parts, "word": word}) for word, parts in PAIRS)),
    ],
)
def test_gold_files_as_people_have_them(tmp_path, name, content):
    assert read(tmp_path, name, content)[0] == GOLD


def test_what_is_left_out_is_counted(tmp_path):
    extra = "happily\thappy ly\nwords\twor ds\nice cream\tice cream\nWell-read\twell - read\n"
    words, notices = read(tmp_path, "gold.tsv", rows("{}\t{}") + extra)
    assert words == [*GOLD, ["Well", "-", "read"]]
    assert all(
        f"{what}: 1." in notices for what in ("do not spell them", "Repeats of a word skipped", "several words skipped")
    )


def test_columns_can_be_named_and_a_file_without_segmentations_is_refused(tmp_path):
    content = "n,cut,wyraz\n" + rows("1,{1},{0}")
    assert read(tmp_path, "gold.csv", content, text="wyraz", morphemes="cut")[0] == GOLD
    with pytest.raises(InputError, match="no row has a word and two morphemes"):
        read(tmp_path, "gold.csv", rows("{},noun"))
    assert cli("audit", "-t", "rule:words", "--morphemes", tmp_path / "absent.tsv").exit_code == 2


def test_figures_by_hand(tmp_path):
    entries = ["[UNK]", ".", "un", "##ki", "##ndly", "words", "żółw", "##ie", "c", "##at"]
    pipeline = tokenizers.Tokenizer(tokenizers.models.WordPiece({entry: at for at, entry in enumerate(entries)}))
    pipeline.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    (tmp_path / "gold.tsv").write_text(rows("{}\t{}"), encoding="utf-8")
    found = tokenstudy.audit(pipeline, morphemes=tmp_path / "gold.tsv").filter(audit="morphemes", corpus="gold.tsv")
    assert dict(found.select("measure", "value").rows()) == {
        "words": 4,
        "boundary_precision": 2 / 4,  # un|ki|ndly, words, żółw|ie, c|at
        "boundary_recall": 2 / 4,
        "boundary_f1": 2 / 4,
        "chance_precision": 4 / (7 + 4 + 5 + 2),
        "exact_share": 1 / 4,
        "whole_share": 1 / 3,
    }
