import gzip
import json
import random

import pytest

from tokenstudy_tests.conftest import SHARED
from tokenstudy_tests.readers.files import read, refusal, save

SAMPLES = [
    ("gbk", "gb18030", "今年第三季度，公司的净利润比去年同期下降了一成。"),
    ("gb18030", "gb18030", "他的名字里有一个𠮷字，很多电脑都显示不出来。"),
    ("gbk", "gb18030", "這家飯店的房間很乾淨，服務也讓我們覺得滿意。"),
    ("big5", "cp950", "這家飯店的房間很乾淨，服務也讓我們覺得滿意。"),
    ("shift_jis", "cp932", "この表のソフトは、来月から使えるようになります。"),
    ("euc-jp", "euc-jp", "この表のソフトは、来月から使えるようになります。"),
    ("euc-kr", "cp949", "이 호텔은 방이 깨끗하고 직원들이 아주 친절했습니다."),
    ("cp1250", "cp1250", "Pokój był czysty, a śniadanie naprawdę świetne. Wrócą tu wkrótce."),
    ("iso8859-2", "iso8859-2", "Pokój był czysty, a śniadanie naprawdę świetne. Wrócą tu wkrótce."),
    ("cp1250", "cp1250", "Příliš žluťoučký kůň včera úpěl."),
    ("cp1252", "cp1252", "C’était très agréable ; à bientôt, chère sœur, et à côté."),
    ("cp1252", "cp1252", "La città è più bella così, però sarà già lunedì."),
    ("cp1251", "cp1251", "Номер был чистым, а завтрак оказался очень вкусным. Мы обязательно вернёмся сюда летом."),
    ("cp1252", "cp1252", "It costs €5 – “cheap”, they said."),
]


@pytest.mark.parametrize(("saved_as", "announced", "text"), SAMPLES)
def test_a_legacy_encoding_is_guessed_and_announced(tmp_path, saved_as, announced, text):
    documents, notices = read(save(tmp_path / "a.txt", f"{text}\r\n".encode(saved_as)))
    assert documents == [text]
    assert f"read as {announced}, a guess" in notices


def test_the_guess_waits_for_the_first_byte_that_is_not_ascii(tmp_path):
    text = SAMPLES[0][2]
    assert read(save(tmp_path / "a.txt", ("plain line\n" * 60_000 + text).encode("gbk")))[0][-1] == text


def test_a_few_early_accents_do_not_decide_for_the_whole_file(tmp_path):
    text = SAMPLES[7][2]
    content = "Kraków\n" + "a long and plain line\n" * 80_000 + text
    assert read(save(tmp_path / "a.txt", content.encode("cp1250")))[0][-1] == text


def test_a_guess_is_shown_with_a_sample_and_the_option_overrules_it(tmp_path):
    path = save(tmp_path / "a.txt", "first\ncrème\n".encode("cp1252"))
    documents, notices = read(path)
    assert documents[1] in ("crème", "crčme") and f"a guess (“{documents[1]}”)" in notices and "`encoding`" in notices
    assert read(path, encoding="windows-1252") == (["first", "crème"], "")
    assert read(path, encoding="cp1250") == (["first", "crčme"], "")


def test_a_byte_order_mark_overrules_the_option(tmp_path):
    documents, notices = read(save(tmp_path / "a.txt", "crème".encode("utf-8-sig")), encoding="cp1252")
    assert (documents, "byte order mark" in notices) == (["crème"], True)


@pytest.mark.parametrize("text", ["\x1b[31mred\x1b[0m", "a\x00b", "end\x1a", "a +AGE- ~{b~}", "GIF is a format"])
def test_utf8_with_control_characters_is_text(tmp_path, text):
    assert read(save(tmp_path / "a.txt", text)) == ([text], "")


@pytest.mark.parametrize("lines", [3, 200_000])
def test_a_stray_byte_in_utf8_is_reported_at_its_line(tmp_path, lines):
    message = refusal(read, save(tmp_path / "a.txt", "净利润\n".encode() * lines + b"caf\xe9 au lait\n"))
    assert f"line {lines + 1}: the byte 0xe9 is not valid utf-8" in message


def test_a_file_that_ends_inside_a_character_is_refused(tmp_path):
    assert "line 2" in refusal(read, save(tmp_path / "a.txt", "净利润\n同比下降".encode()[:-1]))


def test_a_python_file_may_declare_its_encoding(tmp_path):
    source = "# coding: koi8-r\nname = 'имя'\n"
    assert read(save(tmp_path / "a.py", source.encode("koi8-r")), document="file")[0] == [source]


@pytest.mark.shared
@pytest.mark.parametrize(
    ("language", "encoding"),
    [
        *[("pl", "cp1250"), ("pl", "iso8859-2"), ("de", "cp1252"), ("de", "mac-roman"), ("tr", "cp1254")],
        *[("zh", "cp950"), ("zh", "gb18030"), ("ja", "cp932"), ("ja", "euc-jp"), ("ko", "cp949")],
        *[("ru", "cp1251"), ("ru", "koi8-r"), ("ar", "cp1256"), ("th", "tis-620")],
    ],
)
def test_real_text_is_never_misread_whole_or_three_sentences_at_a_time(tmp_path, language, encoding):
    with gzip.open(SHARED / f"data/parallel/pud.{language}.jsonl.gz") as file:
        sentences = [json.loads(line)["text"] for line in file]
    usable = [
        each for each in sentences if not each.isascii() and each.encode(encoding, "ignore").decode(encoding) == each
    ]
    rng = random.Random(0)
    for lines in [usable, *(rng.sample(usable, 3) for _ in range(100))]:
        assert read(save(tmp_path / "a.txt", "\r\n".join([*lines, ""]).encode(encoding)))[0] == lines
