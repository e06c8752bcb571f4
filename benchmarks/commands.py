"""How long the quick commands take, as whole processes."""

import statistics
import subprocess
import sys
from functools import partial

from benchmarks.meters import seconds_of
from benchmarks.rows import Row

TOKENSTUDY = [sys.executable, "-m", "tokenstudy"]
INSPECTED = ("openai-community/gpt2", "google-bert/bert-base-uncased", "FacebookAI/xlm-roberta-base")


def median_seconds(arguments: list[str], repeats: int) -> float:
    command = partial(subprocess.run, [*TOKENSTUDY, *arguments], check=True, capture_output=True)
    timings = [seconds_of(command) for _ in range(repeats + 1)]  # the first fills caches
    return statistics.median(timings[1:])


def measure(quick: bool) -> list[Row]:
    commands = {"`--help`": (["--help"], 1)}
    for tokenizer in INSPECTED:
        commands[f"`inspect`, {tokenizer} cached"] = (["inspect", "-t", tokenizer, "Hello, world"], 1)
    rows = []
    for work, (arguments, limit) in commands.items():
        seconds = median_seconds(arguments, 1 if quick else 5)
        rows.append(Row(work, f"{seconds:.2f} s", "", "", f"{limit} s", seconds <= limit))
    return rows
