"""Building partitions as Dagster runs on this machine."""
