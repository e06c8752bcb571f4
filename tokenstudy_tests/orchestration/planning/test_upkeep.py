import json

import pytest

from tokenstudy import run_study, show
from tokenstudy.orchestration.planning.results import Results
from tokenstudy.store.store import Store
from tokenstudy_tests.studies import cli, rows, write_text

pytestmark = [pytest.mark.xdist_group("counted"), pytest.mark.usefixtures("quick_steps")]


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def test_verify_finds_damage_and_run_builds_only_that_again(counted):
    assert cli("verify", counted.file).exit_code == 0
    flip_a_bit(Results(counted.file).artefact("token_counts", "bpe") / "counts.parquet")
    result = cli("verify", counted.file)
    assert result.exit_code == 1
    assert "token_counts bpe: counts.parquet does not match its hash" in result.stderr
    assert counted.states()["token_counts", "bpe"] == "stale"
    assert run_study(counted.file, jobs=1).built == 1
    assert cli("verify", counted.file).exit_code == 0


def test_verify_holds_the_manifest_against_the_sources(counted):
    manifest = json.loads((counted.home / "studies/small/latest/manifest.json").read_text())
    entry = next(e for e in manifest["artefacts"] if (e["asset"], e["partition"]) == ("tokenizer", "bpe"))
    assert "sentencepiece" in entry["libraries"]
    assert str(counted.folder) not in json.dumps(manifest)
    write_text(counted.folder / "other.txt", 61, seed=5)
    result = cli("verify", counted.file)
    assert (result.exit_code, "corpus other: its source is not the manifest's" in result.stderr) == (1, True)


def test_new_data_makes_an_edition_that_diff_compares_and_gc_respects(counted):
    tokens = show(counted.file, "atlas").filter(arm="char")["tokens"][0]
    with (counted.folder / "other.txt").open("a") as file:
        file.write("a cat\n")
    assert ("tokenizer", "bpe") not in counted.not_fresh()
    run_study(counted.file, jobs=1)
    moved = {(row["table"], row["row"], row["column"]): row for row in rows("diff", counted.file)}
    assert moved["atlas", "char.other", "tokens"]["before"] == str(tokens)
    assert moved["atlas", "char.other", "tokens"]["change"] == len("a cat")
    assert {"comparisons", "rankings", "token_gap", "token_gap_strings"} <= {table for table, _, _ in moved}
    assert not any(row == "prose" for _, row, _ in moved)

    folders = set(Store(counted.home).folders())
    listed = rows("gc")
    assert any("/token_counts/" in row["path"] for row in listed)
    assert set(Store(counted.home).folders()) == folders
    with Store(counted.home).in_use():
        assert "A step is running" in cli("gc", "--yes").stderr
    assert cli("gc", "--yes").exit_code == 0
    assert {str(folder) for folder in folders - set(Store(counted.home).folders())} == {row["path"] for row in listed}
    assert counted.not_fresh() == {}
    assert show(counted.file, "atlas", edition=1).filter(arm="char")["tokens"][0] == tokens

    assert cli("gc", "--yes", "--keep-editions", "1").exit_code == 0
    assert cli("show", counted.file, "atlas", "--edition", "1").exit_code == 2
    assert cli("verify", counted.file).exit_code == 0
