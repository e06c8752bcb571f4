"""Taking the device that a run was planned for, and what to say when it is not there or too small."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch

from tokenstudy.errors import InputError, TokenstudyError
from tokenstudy.training.hardware import DEVICE_VARIABLE
from tokenstudy.training.runs import Runtime

POLL_SECONDS = 0.5


@contextmanager
def claim(runtime: Runtime, *, if_out_of_memory: str, wait: bool = True) -> Iterator[torch.device]:
    """Run on the planned kind of device with the planned threads. On CUDA, wait for a GPU that no other run holds."""
    with ExitStack() as stack:
        device = stack.enter_context(_free_gpu(runtime, wait)) if runtime.device == "cuda" else torch.device("cpu")
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(runtime.threads)
        # Softmax gives many probabilities so small that processors handle them in slow microcode.
        stack.callback(torch.set_flush_denormal, False)
        torch.set_flush_denormal(True)
        try:
            yield device
        except (RuntimeError, MemoryError) as error:
            if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error):
                raise TokenstudyError(f"Training ran out of memory on {device}. {if_out_of_memory}") from error
            raise


def autocast(runtime: Runtime) -> torch.autocast:
    """A context for the forward pass in the run's precision. In float32 it does nothing."""
    return torch.autocast(runtime.device, torch.bfloat16, enabled=runtime.precision == "bfloat16")


def wait_for(device: torch.device) -> None:
    """Let queued work finish, before a clock is read."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)


@contextmanager
def first_free(locks: Sequence[Path], *, wait: bool) -> Iterator[int]:
    """Hold the first of these files that nobody holds, and give its place. The system frees it if we die."""
    while True:
        for place, lock in enumerate(locks):
            # Opened without creating where possible: in a shared temporary folder another user may own it.
            descriptor = os.open(lock, os.O_RDONLY if lock.exists() else os.O_RDONLY | os.O_CREAT, 0o444)
            try:
                if _try_lock(descriptor):
                    yield place
                    return
            finally:
                os.close(descriptor)
        if not wait:
            raise TokenstudyError("Every GPU is in use.")
        time.sleep(POLL_SECONDS)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _free_gpu(runtime: Runtime, wait: bool) -> Iterator[torch.device]:
    if not torch.cuda.is_available():
        raise InputError(
            "This run was planned for CUDA, and torch finds no GPU here. Send it to a machine that has one, "
            f"or plan for the CPU with `device: cpu` in the study or {DEVICE_VARIABLE}=cpu."
        )
    # By UUID, because CUDA_VISIBLE_DEVICES gives one GPU different numbers in different processes.
    names = [torch.cuda.get_device_properties(index).uuid for index in range(torch.cuda.device_count())]
    locks = [Path(tempfile.gettempdir()) / f"tokenstudy-gpu-{name}.lock" for name in names]
    with first_free(locks, wait=wait) as index, torch.cuda.device(index):
        if runtime.precision == "bfloat16" and not torch.cuda.is_bf16_supported(including_emulation=False):
            raise InputError(f"{torch.cuda.get_device_name(index)} has no bfloat16. Set `precision: float32`.")
        try:
            yield torch.device("cuda", index)
        finally:
            torch.cuda.empty_cache()
