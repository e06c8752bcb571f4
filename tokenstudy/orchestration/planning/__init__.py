"""Which partitions a study has, which are stale, and which may start now."""
