"""Tries numbered inputs on one parser. Each must work or be refused with a short message, within a few seconds.

python -m tokenstudy_tests.fuzz.campaign readers --seconds 600
python -m tokenstudy_tests.fuzz.campaign readers --first 4711 --inputs 1     # one again, with its traceback
"""

import argparse
import contextlib
import logging
import os
import random
import signal
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from unittest import mock

from huggingface_hub import constants

from tokenstudy.errors import TokenstudyError
from tokenstudy_tests.fuzz.targets import TARGETS

CPU_SECONDS = 5
LONGEST_MESSAGE = 4000


class TooSlow(BaseException):
    pass


def _too_slow(*_):
    raise TooSlow


def _outcome(attempt, number):
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        attempt(random.Random(number))
    except TokenstudyError as error:
        assert len(str(error)) < LONGEST_MESSAGE, "the message is too long"
        return "refused"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "accepted"


def campaign(target, folder, numbers, seconds=float("inf")):
    """How many inputs had each outcome, and for each place that failed, the first such input and its traceback."""
    outcomes, faults = Counter(), {}
    with contextlib.chdir(folder), mock.patch.multiple(constants, HF_HUB_OFFLINE=True, HF_HUB_CACHE=str(folder / "hf")):
        attempt, previous = TARGETS[target](folder), signal.signal(signal.SIGPROF, _too_slow)
        deadline = time.monotonic() + seconds
        for number in numbers:
            if time.monotonic() > deadline:
                break
            try:
                outcomes[_outcome(attempt, number)] += 1
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "tokenstudy" in frame.filename]
                place = f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"
                outcomes["failed"] += 1
                faults.setdefault(place, f"input {number}: {traceback.format_exc(-3, chain=False)[-1500:]}")
        signal.signal(signal.SIGPROF, previous)
    return outcomes, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--inputs", type=int, default=10**9)
    given = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    os.environ["TOKENSTUDY_HOME"] = str(folder / "home")
    logging.disable(logging.WARNING)
    print(f"The input under test is in {folder}.", flush=True)
    outcomes, faults = campaign(given.target, folder, range(given.first, given.first + given.inputs), given.seconds)
    for place, fault in faults.items():
        print(f"--- {place}, {fault}")
    print(f"{given.target}: {outcomes.total():,} inputs in {time.process_time():.0f} CPU seconds: {dict(outcomes)}")
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
