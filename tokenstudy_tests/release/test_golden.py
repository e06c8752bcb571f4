import json

import pytest

from tokenstudy.orchestration.assets.declaration import all_assets
from tokenstudy_tests.built import build_without_dagster
from tokenstudy_tests.release.golden import GOLDEN, measure, unrecorded, unversioned
from tokenstudy_tests.release.tiny_studies import write_lab

pytestmark = pytest.mark.xdist_group("tiny")


def test_no_output_moves_unless_its_version_does(tiny):
    golden, found = json.loads(GOLDEN.read_bytes()), measure(tiny)
    assert unversioned(golden, found) == [], "raise these steps' versions"
    assert unrecorded(golden, found) == [], "run python -m tokenstudy_tests.release.golden"
    assert {name.partition("/")[2] for name in golden} == set(all_assets())


def test_a_change_to_a_steps_code_is_traced_to_that_step(tmp_path, monkeypatch):
    monkeypatch.setattr("tokenstudy.training.optimizers.MOMENTUM", 0.8)
    file = write_lab(tmp_path)["causal"]
    build_without_dagster(file)
    golden, found = json.loads(GOLDEN.read_bytes()), measure({"causal": file})
    assert unversioned(golden, found) == ["causal/pretrained_model"]
    assert "causal/pretraining" in unrecorded(golden, found)
    found["causal/pretrained_model"]["version"] += 1
    assert unversioned(golden, found) == []
