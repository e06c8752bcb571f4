"""The path by which released programs import `Watcher`."""

from tokenstudy.orchestration.running.watcher import Watcher

__all__ = ["Watcher"]
