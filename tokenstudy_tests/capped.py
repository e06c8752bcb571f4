"""Runs a command in a process of its own, which is ended if it passes the time or the memory that a refusal may take.

The processes are forked from one that has imported the commands, so the caps count the work and not the imports.
Time is the processor's, which a busy machine does not lengthen.
"""

import multiprocessing
import os
import resource
import time

import psutil
import pytest

from tokenstudy_tests.studies import cli

CPU_SECONDS = 5
MEMORY_BYTES = 10**9

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [__name__, "tokenstudy.api.audit", "tokenstudy.api.studies", "tokenstudy.orchestration.running.driver", "openpyxl"]
)


def _command(answer, environment, arguments, stdin):
    os.environ.update(environment)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    result = cli(*arguments, input=stdin and stdin.read_bytes())
    answer.send((result.exit_code, result.stdout, result.stderr, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))


def capped(*arguments, stdin=None):
    """The exit status, the output and the messages. `stdin` is a file's path."""
    ours, theirs = _FORKS.Pipe(duplex=False)
    process = _FORKS.Process(target=_command, args=(theirs, dict(os.environ), arguments, stdin))
    process.start()
    theirs.close()
    watched, deadline = psutil.Process(process.pid), time.monotonic() + 300
    try:
        while not ours.poll(0.02):
            assert watched.memory_info().rss < MEMORY_BYTES, "it took too much memory"
            assert time.monotonic() < deadline, "it waits for ever"
        status, output, messages, peak_kib = ours.recv()
    except (EOFError, psutil.NoSuchProcess):
        pytest.fail(f"it crashed, or took over {CPU_SECONDS} s")
    finally:
        process.kill()
        process.join()
    assert peak_kib * 1024 < MEMORY_BYTES
    return status, output, messages


def refused(*arguments, stdin=None):
    """The message of a command that must end with exit status 2."""
    status, _, messages = capped(*arguments, stdin=stdin)
    assert status == 2, messages
    return messages
