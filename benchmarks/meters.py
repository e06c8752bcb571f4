"""Time and memory."""

import resource
import time
from collections.abc import Callable
from pathlib import Path


def seconds_of(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work()
    return clock() - started


def peak_megabytes() -> float:
    """Of this process."""
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # bytes, on macOS
    # Linux's ru_maxrss starts from the parent's.
    return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1e6
