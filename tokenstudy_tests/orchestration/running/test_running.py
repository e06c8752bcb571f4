import json

import dagster as dg
import pytest

from tokenstudy import build_definitions, run_study, show
from tokenstudy.orchestration.running.instance import open_instance
from tokenstudy_tests.built import steps_in_this_process
from tokenstudy_tests.orchestration.conftest import BROKEN_PROMISE, TRAINING
from tokenstudy_tests.studies import cli, rows, write_study

pytestmark = pytest.mark.xdist_group("trained")

DESIGNED_COLUMNS = {
    "corpora": "corpus documents characters bytes",
    "checks": "arm check passed blocking detail",
    "audits": "arm audit measure corpus value",
    "atlas": "arm corpus documents characters words word_rule tokens tokens_per_word chars_per_token unknown_tokens "
    "lost_characters round_trip tax tax_low tax_high",
    "context": "arm task variant header_tokens text_tokens truncated_share clipped_options colliding_options",
    "pretraining": "arm budget pretrain_seed tokens passes loss unigram_loss seconds",
    "scores": "arm budget pretrain_seed task variant seed slice metric value",
    "recommendation": "arm standing reason",
}


def test_a_second_run_builds_nothing_even_from_another_folder(trained):
    assert trained.not_fresh() == {}
    with open_instance() as instance:
        runs = instance.get_runs_count()
        result = cli("run", trained.file)
        assert instance.get_runs_count() == runs
    assert result.exit_code == 0
    assert "Nothing to build" in result.stderr
    assert result.stdout.strip().endswith("report.html")


def test_every_table_has_its_designed_columns(trained):
    for table, columns in DESIGNED_COLUMNS.items():
        assert set(columns.split()) <= set(rows("show", trained.file, table)[0]), table
    assert "Did you mean 'atlas'" in cli("show", trained.file, "altas").stderr


def test_dagster_sees_every_partition_and_check_that_run_built(trained):
    with open_instance() as instance:
        for asset, partition in trained.states():
            key = dg.AssetKey(["small", asset])
            assert partition in (instance.get_materialized_partitions(key) or {None}), key
            assert instance.get_latest_materialization_event(key), key
        atlas = instance.get_latest_materialization_event(dg.AssetKey(["small", "atlas"])).asset_materialization
        assert [record.data["arm"] for record in atlas.metadata["preview"].records] == ["char", "bpe", "words"]
        key = dg.AssetCheckKey(dg.AssetKey(["small", "tokenizer"]), "round_trip")
        history = instance.event_log_storage.get_asset_check_execution_history(key, limit=10)
        assert {record.partition: record.evaluation.passed for record in history if record.evaluation} == {
            "char": False,
            "bpe": True,
            "words": False,
        }
    assert {("pretrained_model", "char.equal-text.p0"), ("fine_tuned_model", "char.equal-text.p0.kind.s0")} <= set(
        trained.states()
    )


def test_editing_an_arm_stales_only_its_partitions_and_the_tables(trained):
    trained.edit(arms=TRAINING["arms"] | {"bpe": {"kind": "bpe", "vocab_size": 295}})
    stale = trained.not_fresh()
    assert set(stale.values()) == {"stale"}
    assert {partition.split(".")[0] for _, partition in stale if partition} == {"bpe"}
    assert {("tokenizer", "bpe"), ("atlas", None), ("scores", None), ("report", None)} <= set(stale)
    assert ("corpora", None) not in stale
    reason = next(row["reason"] for row in rows("status", trained.file, "--no-estimate") if row["partition"] == "bpe")
    assert reason == "its settings changed: vocab_size"
    refused = cli("show", trained.file, "atlas")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert rows("show", trained.file, "atlas", "--edition", "1")


def test_editing_the_arm_that_sets_a_budget_stales_that_budget(trained):
    coarsest = show(trained.file, "budgets").filter(budget="equal-text")["set_by"][0]
    trained.edit(arms=TRAINING["arms"] | {coarsest: TRAINING["arms"][coarsest] | {"vocab_size": 295}})
    states = trained.states()
    assert states["pretrained_model", "char.equal-text.p0"] == "stale"
    assert states["pretrained_model", "char.equal-tokens.p0"] == "fresh"


def test_a_failed_gate_stops_its_arm_in_every_run_and_the_others_go_on(trained):
    trained.edit(arms=TRAINING["arms"] | {"liar": BROKEN_PROMISE})
    assert cli("run", trained.file, "--arm", "liar").exit_code == 1
    for _ in range(2):
        with steps_in_this_process():
            result = cli("run", trained.file, "--jobs", "1")
        assert result.exit_code == 1
        assert "tokenizer liar: failed the gate" in result.stderr
    stopped = trained.not_fresh()
    assert stopped.pop(("tokenizer", "liar")) == "failed"
    assert set(stopped.values()) == {"blocked"}
    assert all(partition.startswith("liar") for _, partition in stopped)
    assert set(show(trained.file, "atlas")["arm"]) == set(show(trained.file, "scores")["arm"]) == set(TRAINING["arms"])
    assert show(trained.file, "checks").filter(arm="liar", check="round_trip", passed=False, blocking=True).height == 1
    assert cli("export", trained.file, "liar", trained.folder / "out").exit_code == 1

    job = build_definitions([trained.file]).resolve_job_def("small_training_tokens")
    with open_instance() as instance:
        assert not job.execute_in_process(partition_key="liar", instance=instance, raise_on_error=False).success
        assert "liar" not in instance.get_materialized_partitions(dg.AssetKey(["small", "tokenizer"]))


def test_a_selection_builds_what_it_needs_and_equal_work_is_shared(trained, quick_steps):
    training = TRAINING["training"] | {"budgets": ["equal-tokens", "1x"], "seeds": [0, 1]}
    trained.edit(training=training)
    before = set((trained.home / "store").glob("*/*"))
    run_study(trained.file, jobs=1, arms=["bpe"], seeds=[1])
    assert [folder.parent.name for folder in set((trained.home / "store").glob("*/*")) - before] == ["fine_tuned_model"]
    states = trained.states()
    assert states["fine_tuned_model", "bpe.1x.p0.kind.s1"] == states["pretrained_model", "bpe.1x.p0"] == "fresh"
    assert states["fine_tuned_model", "bpe.1x.p0.kind.s0"] == states["pretrained_model", "char.1x.p0"] == "missing"
    assert "Did you mean 'bpe'" in cli("run", trained.file, "--arm", "bpee").stderr


def test_options_that_do_not_fit_are_refused_before_any_model_trains(trained, quick_steps):
    training = TRAINING["training"] | {"tokens": 5000, "finetune": {"context": 16}}
    trained.edit(training=training)
    result = cli("run", trained.file, "--jobs", "1")
    assert result.exit_code == 2
    assert "context" in result.stderr
    assert trained.states()["pretrained_model", "bpe.equal-tokens.p0"] == "stale"
    assert not show(trained.file, "context").filter(arm="char")["fits"][0]


def test_the_headline_names_each_figure_of_the_atlas(trained):
    headline = json.loads((trained.home / "studies/small/latest/headline.json").read_text())
    assert headline["atlas.bpe.other.tokens"] == show(trained.file, "atlas").filter(arm="bpe")["tokens"][0]
    assert not any("seconds" in name or isinstance(value, dict | list) for name, value in headline.items())


def test_a_missing_file_is_reported_before_anything_is_built(tmp_path, home):
    result = cli("run", write_study(tmp_path, TRAINING))
    assert result.exit_code == 2
    assert all(name in result.stderr for name in ("prose.txt", "other.txt", "task.jsonl"))
    assert not (home / "store").exists()
