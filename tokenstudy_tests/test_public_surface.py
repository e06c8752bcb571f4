import os
import subprocess
import sys
from pathlib import Path

import pytest

import tokenstudy

CHECKOUT = Path(__file__).parents[1]


def test_every_name_of_the_api_resolves():
    assert [name for name in tokenstudy.__all__ if not callable(getattr(tokenstudy, name))] == []


@pytest.mark.parametrize(
    ("module", "slow"),
    [("cli.main", {"torch", "dagster", "polars"}), ("definitions", {"torch", "transformers", "sklearn"})],
)
def test_start_up_leaves_slow_libraries_unloaded(module, slow):
    code = f"import sys, tokenstudy.{module}; print(*sys.modules)"
    assert not slow & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_pieces_are_printed_under_an_ascii_locale():
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "tokenstudy", "inspect", "-t", "rule:whitespace"]
    assert "żółć" in subprocess.check_output(command, input="żółć\n", env=ascii_only, encoding="utf-8")


def test_the_benchmark_command_prints_its_table():
    command = [sys.executable, "-m", "benchmarks", "--quick", "large_arm"]
    assert "| train and convert a BPE arm" in subprocess.check_output(command, cwd=CHECKOUT, text=True)
