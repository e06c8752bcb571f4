import importlib
import json
from pathlib import Path

import pytest

from tokenstudy_tests.release.surface import surface

pytestmark = pytest.mark.xdist_group("tiny")


def test_every_released_name_is_still_there(tiny):
    released = json.loads((Path(__file__).parent / "format_1/surface.json").read_bytes())
    studies = {name.split()[1].partition("/")[0] for name in released["dagster"] if name.startswith("asset ")}
    now = surface([tiny[name] for name in tiny if name in studies], sorted(studies - tiny.keys()))
    assert all(len(names) > 50 for names in released.values())
    now["study keys"] += [key.partition(" = ")[0] for key in now["study keys"]]  # a required key may gain a default
    assert {part: gone for part, names in released.items() if (gone := set(names) - set(now[part]))} == {}


def test_the_import_paths_in_users_files_resolve(monkeypatch, tiny):
    monkeypatch.setenv("TOKENSTUDY_STUDIES", str(tiny["cuts"]))
    monkeypatch.setattr("os.environ.update", lambda values: None)
    assert importlib.import_module("tokenstudy.definitions").defs.resolve_job_def("cuts_all")
    assert importlib.import_module("tokenstudy.orchestration.driver").Watcher().warning("") is None
