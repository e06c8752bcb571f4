"""Slow things that many tests read are made once, by whichever test process asks first."""

import os
import shutil

import pytest
from filelock import FileLock


def built_once(tmp_path_factory, name, make):
    """The folder that `make(folder)` filled, with `folder/home` as the home."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"built-{name}"
    with FileLock(folder.with_suffix(".lock")), pytest.MonkeyPatch.context() as patch:
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            patch.setenv("TOKENSTUDY_HOME", str(folder / "home"))
            make(folder)
            (folder / "done").touch()
    return folder
