"""`format_1/lab.tar.xz` is a study that commit de2ea22 ran twice and exported, with what that commit printed."""

import importlib
import json
import re
import tarfile
from pathlib import Path

import polars as pl
import pytest
import yaml

import tokenstudy
from tokenstudy_tests.studies import cli, rows

# The tables that are now computed otherwise: after fine-tuning, with intervals, or with further columns and rows.
CORRECTED = {"scores", "predictions", "comparisons", "lineups", "rankings", "predictors", "recommendation", "headline"}
CORRECTED |= {"atlas", "audits", "audit_examples", "endpoints", "verdicts", "corpora", "tasks", "checks", "notices"}


@pytest.fixture
def lab(tmp_path):
    with tarfile.open(Path(__file__).parent / "format_1/lab.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(tmp_path)
    return tmp_path


def stored_tables(lab):
    return {file.stem: pl.read_parquet(file) for file in lab.glob("home/studies/kept/latest/*.parquet")}


def test_every_table_and_edition_of_a_released_home_opens(lab, caplog):
    study, stored = lab / "study.yaml", stored_tables(lab)
    assert len(stored) > 25
    for name, table in stored.items():
        assert tokenstudy.show(study, name).equals(table), name
        assert tokenstudy.show(study, name, edition=1).columns == table.columns
    assert re.search("an earlier release built .*fine_tuned_model", caplog.text)
    assert tokenstudy.verify(study).problems == []
    moved = rows("diff", study)
    assert all(row in moved for row in json.loads((lab / "diff.json").read_bytes()))
    assert cli("gc", "--yes").exit_code == 0
    assert tokenstudy.verify(study).problems == []


def test_a_released_home_runs_on_without_pretraining_again(lab, quick_steps):
    study, trained = lab / "study.yaml", ("tokenizer", "pretrained_model")
    before, models = stored_tables(lab), {folder for step in trained for folder in lab.glob(f"home/store/{step}/*")}
    tokenstudy.run_study(study, jobs=1)
    assert {folder for step in trained for folder in lab.glob(f"home/store/{step}/*")} == models
    assert set(tokenstudy.status(study)["state"]) == {"fresh"}
    moved = {name for name, table in before.items() if not tokenstudy.show(study, name).equals(table)}
    assert moved <= CORRECTED


def test_a_released_home_and_its_export_give_the_same_model(lab):
    expected = json.loads((lab / "predicted.json").read_bytes())
    again = tokenstudy.export(lab / "study.yaml", "bpe", lab / "again", task="kind").folder
    for folder in (lab / "export", again):
        found = tokenstudy.predict(folder, [row["text"] for row in expected]).to_dicts()
        assert [row["option"] for row in found] == [row["option"] for row in expected]
        assert found[0]["probabilities"] == pytest.approx(expected[0]["probabilities"], abs=1e-4)
        ids = tokenstudy.inspect(str(folder), "the red 天")["id"].to_list()
        assert ids == [row["id"] for row in json.loads((lab / "cut.json").read_bytes())]


def test_a_released_cluster_file_names_a_launcher_that_loads(lab):
    named = yaml.safe_load((lab / "cluster.yaml").read_bytes())["run_launcher"]
    launcher = getattr(importlib.import_module(named["module"]), named["class"])
    assert set(named["config"]) <= set(launcher.config_type())


def test_a_released_home_is_not_taken_for_the_results_of_an_edited_study(lab):
    study, written = lab / "study.yaml", yaml.safe_load((lab / "study.yaml").read_bytes())
    more = {"arms": written["arms"] | {"more": {"kind": "rule", "rule": "words"}}}
    for edit in (more, {"decision": {"alpha": 0.2}}, {"held_out": {"share": 0.31}}):
        study.write_text(yaml.safe_dump(written | edit, sort_keys=False))
        with pytest.raises(tokenstudy.InputError, match="stale"):
            tokenstudy.show(study, "recommendation")
    study.write_text(yaml.safe_dump(written, sort_keys=False))
    assert len(tokenstudy.show(study, "recommendation")) == len(written["arms"])
    with (lab / "prose.txt").open("a") as file:
        file.write("One more line.\n")
    with pytest.raises(tokenstudy.InputError, match="stale"):
        tokenstudy.show(study, "atlas")
