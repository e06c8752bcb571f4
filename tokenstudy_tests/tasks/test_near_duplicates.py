import random
from collections import Counter

import pytest

from tokenstudy.study.sources import TaskSpec
from tokenstudy.tasks.splits import load_task
from tokenstudy_tests.corpora.texts import numbered, original, sentences
from tokenstudy_tests.readers.files import HEADER, delimited, refusal, save

TEXTS = sentences(120)


def task(folder, rule, train, test=None, **options):
    files = {"train": train} | ({"test": test} if test else {})
    rows = {name: [(text, "xy"[TEXTS.index(original(text)) % 2]) for text in texts] for name, texts in files.items()}
    paths = {name: save(folder / f"{name}.csv", delimited([HEADER, *each])) for name, each in rows.items()}
    found = load_task(TaskSpec(**paths, **options), rule)
    assert 2 * found.counts["rows_read"] == len(found.train) + len(found.test) + sum(found.counts.values())
    return found


def texts(rows):
    return [row.text for row in rows]


def assert_apart(found):
    tested = Counter(map(original, texts(found.test)))
    assert set(tested.values()) == {1}
    assert not tested.keys() & set(map(original, texts(found.train)))


def test_whole_groups_are_split_and_each_is_scored_once(tmp_path):
    rows = numbered(TEXTS[:100])
    found = task(tmp_path, "group", rows)
    assert_apart(found)
    assert (len(found.train), len(found.test), found.counts["near_duplicates"]) == (800, 20, 180)
    again = task(tmp_path, "group", random.Random(0).sample(rows, len(rows)))
    assert (texts(again.train), texts(again.test)) == (texts(found.train), texts(found.test))
    limited = task(tmp_path, "group", rows, max_train_rows=100, max_test_rows=10)
    assert_apart(limited)
    assert (len(limited.train), len(limited.test)) == (100, 10)


def test_large_groups_do_not_crowd_into_the_test_rows(tmp_path):
    found = task(tmp_path, "group", TEXTS[:90] + numbered(TEXTS[90:]))
    assert sum("#" in text for text in texts(found.test)) <= 11  # 6 of 24 are expected


@pytest.mark.parametrize("rule", ["group", "unscored"])
def test_without_near_duplicates_every_rule_gives_one_split(tmp_path, rule):
    found, plain = (task(tmp_path, each, TEXTS, max_train_rows=50) for each in (rule, "keep"))
    assert (found.train, found.test, found.counts) == (plain.train, plain.test, plain.counts)


def test_a_given_test_file_worked_by_hand(tmp_path):
    train = [*TEXTS[:20], f"{TEXTS[20]} #1", *numbered(TEXTS[21:22])]
    test = [f"{TEXTS[20]} #2", f"{TEXTS[21]} #99", TEXTS[22], TEXTS[23], *numbered(TEXTS[24:25], 2)]
    unscored, grouped = (task(tmp_path, rule, train, test) for rule in ("unscored", "group"))
    assert sorted(texts(unscored.train)) == sorted(train)
    assert list(map(original, texts(unscored.test))) == TEXTS[22:25]
    # The small group moves to the test side. The one that is a third of the training rows stays there.
    assert set(train) - set(texts(grouped.train)) == {f"{TEXTS[20]} #1"}
    assert list(map(original, texts(grouped.test))) == [TEXTS[20], *TEXTS[22:25]]


def test_a_task_with_nothing_left_to_score_names_the_remedy(tmp_path):
    assert "`near_duplicates: group`" in refusal(task, tmp_path, "unscored", numbered(TEXTS[:30]))
    assert "`near_duplicates: keep`" in refusal(task, tmp_path, "group", numbered(TEXTS[:2]))
    assert len(task(tmp_path, "keep", numbered(TEXTS[:2])).test) == 4
    assert_apart(task(tmp_path, "group", numbered(TEXTS[:4])))
