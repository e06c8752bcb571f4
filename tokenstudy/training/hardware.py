"""Which kind of device a run is planned for. Planning must be quick, so this does not import torch."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from tokenstudy.errors import InputError
from tokenstudy.pools import cores

DEVICE_VARIABLE = "TOKENSTUDY_DEVICE"
SHARING_VARIABLE = "TOKENSTUDY_RUNS_PER_GPU"
USUAL_RUNS_PER_GPU = 4
MOST_RUNS_PER_GPU = 64
BFLOAT16_CAPABILITY = 8  # Ampere. Older cards only emulate it
_SMI_SECONDS = 60

Device = Literal["cpu", "cuda"]
Precision = Literal["float32", "bfloat16"]


@dataclass(frozen=True)
class Gpu:
    """A card as `nvidia-smi` describes it."""

    uuid: str
    capability: float = BFLOAT16_CAPABILITY
    shareable: bool = True  # in an exclusive compute mode, the driver refuses a second process


def planned_device(asked: str) -> Device:
    """The study's choice, or else the environment's, or else CUDA if this machine can use it."""
    choice = asked if asked != "auto" else os.environ.get(DEVICE_VARIABLE) or "auto"
    if choice not in ("auto", "cpu", "cuda"):
        raise InputError(f"{DEVICE_VARIABLE} is {choice!r}. Set it to cpu, cuda or auto.")
    return "cuda" if choice == "cuda" or (choice == "auto" and gpu_count()) else "cpu"


def natural_precision(device: Device) -> Precision:
    """What `precision: auto` means: bfloat16 on CUDA, unless a card that the run might get lacks it."""
    if device == "cpu":
        return "float32"
    # The machines of a cluster set this, and must all make the same plan whatever cards they have.
    if os.environ.get(DEVICE_VARIABLE) == "cuda":
        return "bfloat16"
    return "bfloat16" if all(gpu.capability >= BFLOAT16_CAPABILITY for gpu in visible_gpus()) else "float32"


def gpu_count() -> int:
    """How many GPUs the installed torch could use here."""
    return len(visible_gpus())


def runs_per_gpu() -> int:
    """The most trainings that may share one GPU. Each keeps a core busy, so by default there are no more than cores."""
    if asked := os.environ.get(SHARING_VARIABLE):
        if not re.fullmatch("[0-9]{1,9}", asked) or not 1 <= int(asked) <= MOST_RUNS_PER_GPU:
            raise InputError(f"{SHARING_VARIABLE} is {asked!r}. Set it to a number from 1 to {MOST_RUNS_PER_GPU}.")
        return int(asked)
    gpus = visible_gpus()
    if not all(gpu.shareable for gpu in gpus):
        return 1
    return max(1, min(USUAL_RUNS_PER_GPU, cores() // max(1, len(gpus))))


def holds_gpu_context() -> bool:
    """Whether this process has started CUDA. Only its end gives the context's memory back."""
    cuda = sys.modules.get("torch.cuda")
    return bool(cuda and cuda.is_initialized())


def visible_gpus() -> list[Gpu]:
    """Read `CUDA_VISIBLE_DEVICES` as CUDA does: the list ends at its first invalid name, and a repeat empties it."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if not _torch_has_cuda() or (visible is not None and not re.match(r"GPU-|MIG-|\s*\+?[0-9]", visible)):
        return []
    installed = _installed_gpus()
    if visible is None:
        return installed
    if visible.startswith("MIG-"):
        return _card_of_instance(visible.partition(",")[0], installed)
    if os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":  # which is nvidia-smi's. CUDA's own is fastest first
        installed = sorted(installed, key=lambda gpu: -gpu.capability)
    found: list[Gpu] = []
    for name in visible.split(","):
        if visible.startswith("GPU-"):
            named = [gpu for gpu in installed if name.startswith("GPU-") and gpu.uuid.startswith(name)]
        else:
            number = re.match(r"\s*\+?([0-9]{1,9})", name)
            named = installed[int(number[1]) :][:1] if number else []
        if len(named) != 1:
            break
        if named[0] in found:
            return []
        found += named
    return found


def _card_of_instance(name: str, installed: list[Gpu]) -> list[Gpu]:
    """A process is given one MIG instance, however many are listed."""
    for card in re.split(r"^(?=GPU )", _smi("--list-gpus"), flags=re.MULTILINE):
        for gpu in installed:
            # Older drivers name an instance after its card: MIG-GPU-.../1/0.
            if gpu.uuid in card and (f"UUID: {name}" in card or name.startswith(f"MIG-{gpu.uuid}/")):
                return [gpu]
    return []


@cache
def _torch_has_cuda() -> bool:
    spec = find_spec("torch")
    return bool(spec and spec.origin and any(Path(spec.origin).parent.glob("lib/*torch_cuda*")))


def _installed_gpus() -> list[Gpu]:
    uuids = re.findall(r"^GPU \d+: .*\(UUID: (\S+)\)", _smi("--list-gpus"), re.MULTILINE)
    # An old driver refuses this query, and its cards are then taken for usual ones.
    listing = _smi("--query-gpu=uuid,compute_cap,compute_mode", "--format=csv,noheader") if uuids else ""
    rows = re.findall(r"^(\S+), (\d+\.\d+), (.*)", listing, re.MULTILINE)
    known = {uuid: Gpu(uuid, float(capability), "Exclusive" not in mode) for uuid, capability, mode in rows}
    return [known.get(uuid, Gpu(uuid)) for uuid in uuids]


@cache
def _smi(*arguments: str) -> str:
    if not (program := shutil.which("nvidia-smi")):
        return ""
    try:
        command = [program, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=_SMI_SECONDS).stdout
    except subprocess.TimeoutExpired:
        raise InputError(
            f"nvidia-smi gave no answer in {_SMI_SECONDS} s. To go on without a GPU, set CUDA_VISIBLE_DEVICES=none."
        ) from None
    except OSError:
        return ""
