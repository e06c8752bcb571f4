"""Which kind of device a run is planned for. Planning must be quick, so this does not import torch."""

import os
import shutil
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from tokenstudy.errors import InputError

DEVICE_VARIABLE = "TOKENSTUDY_DEVICE"

Device = Literal["cpu", "cuda"]


def planned_device(asked: str) -> Device:
    """The study's choice, or else the environment's, or else CUDA if this machine can use it."""
    choice = asked if asked != "auto" else os.environ.get(DEVICE_VARIABLE) or "auto"
    if choice not in ("auto", "cpu", "cuda"):
        raise InputError(f"{DEVICE_VARIABLE} is {choice!r}. Set it to cpu, cuda or auto.")
    return "cuda" if choice == "cuda" or (choice == "auto" and gpu_count()) else "cpu"


def gpu_count() -> int:
    """How many GPUs the installed torch could use here."""
    installed = _installed_gpus() if _torch_has_cuda() else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return installed
    return min(installed, sum(name.strip() not in ("", "-1") for name in visible.split(",")))


@cache
def _torch_has_cuda() -> bool:
    spec = find_spec("torch")
    return bool(spec and spec.origin and any(Path(spec.origin).parent.glob("lib/*torch_cuda*")))


@cache
def _installed_gpus() -> int:
    if not (program := shutil.which("nvidia-smi")):
        return 0
    listing = subprocess.run([program, "--list-gpus"], capture_output=True, text=True, check=False).stdout
    return sum(line.startswith("GPU ") for line in listing.splitlines())
