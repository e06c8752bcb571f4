"""jieba's cuts, made once for each batch, on all cores, and shared through the store by arms, steps and processes."""

import atexit
import json
import subprocess
import sys
import threading
import zlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

from tokenstudy.arms import jieba_worker
from tokenstudy.arms.cores import cores, shares
from tokenstudy.errors import TokenstudyError
from tokenstudy.store.artefact import Recipe, library_version
from tokenstudy.store.hashing import json_digest
from tokenstudy.store.home import home_folder
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Store, Workspace

STEP = "segments"
MIN_STORED_CHARACTERS = 5_000  # less is cut sooner than it is looked up
MIN_SHARE_CHARACTERS = 60_000  # less does not repay a worker's loading of the dictionary
_LENGTHS = "lengths.json.zlib"

_workers: list[subprocess.Popen[bytes]] = []
_workers_in_use = threading.Lock()


def cut_once(texts: Sequence[str]) -> list[list[str]]:
    small = sum(map(len, texts)) < MIN_STORED_CHARACTERS
    lengths = jieba_worker.word_lengths(texts) if small else _stored_lengths(texts)
    return [
        [text[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
        for text, sizes in zip(texts, lengths, strict=True)
    ]


def _stored_lengths(texts: Sequence[str]) -> list[list[int]]:
    def build(work: Workspace) -> Outcome:
        lengths = json.dumps(_lengths_on_all_cores(texts), separators=(",", ":"))
        (work / _LENGTHS).write_bytes(zlib.compress(lengths.encode(), 1))
        return Outcome({"documents": len(texts)})

    recipe = Recipe(STEP, 1, None, {"batch": json_digest(list(texts))}, {"jieba": library_version("jieba")})
    artefact, _ = Store(home_folder()).obtain("jieba", recipe, build)
    return json.loads(zlib.decompress((artefact / _LENGTHS).read_bytes()))


def _lengths_on_all_cores(texts: Sequence[str]) -> list[list[int]]:
    ours, *theirs = shares(texts, min(cores(), sum(map(len, texts)) // MIN_SHARE_CHARACTERS))
    with _workers_in_use:
        try:
            while len(_workers) < len(theirs):
                # -P keeps this folder's modules from shadowing the standard library's.
                command = [sys.executable, "-P", jieba_worker.__file__]
                _workers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            for worker, share in zip(_workers, theirs, strict=False):
                _ask(worker, share)
            lengths = jieba_worker.word_lengths(ours)
            for worker in _workers[: len(theirs)]:
                lengths += _answer(worker)
        except BaseException:
            _stop_workers()  # an unread answer would be taken for the next batch's
            raise
    return lengths


def _ask(worker: subprocess.Popen[bytes], texts: Sequence[str]) -> None:
    assert worker.stdin
    with suppress(BrokenPipeError):  # reported when its answer is read
        worker.stdin.write(json.dumps(list(texts)).encode() + b"\n")
        worker.stdin.flush()


def _answer(worker: subprocess.Popen[bytes]) -> list[list[int]]:
    assert worker.stdout
    line = worker.stdout.readline()
    if not line.endswith(b"\n"):
        raise TokenstudyError(f"a jieba worker ended with status {worker.wait()}. Free some memory and run again.")
    return json.loads(line)


@atexit.register
def _stop_workers() -> None:
    while _workers:
        worker = _workers.pop()
        worker.kill()
        worker.communicate()
