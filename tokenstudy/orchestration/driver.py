"""The path by which released programs import `Watcher`."""

from tokenstudy.orchestration.running.driver import Watcher

__all__ = ["Watcher"]
