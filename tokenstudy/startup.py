"""A setting for the processes that tokenstudy starts. A program that only imports it keeps its own."""

import gc


def collect_cycles_less_often() -> None:
    """At the default threshold, the collector takes nearly a third of the time that importing torch or Dagster does."""
    gc.set_threshold(100_000)
