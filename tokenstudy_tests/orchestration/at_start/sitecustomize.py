"""Runs first in every process of the operating tests. Dagster starts dozens, and each imports it anew."""

from tokenstudy.startup import collect_cycles_less_often

collect_cycles_less_often()
