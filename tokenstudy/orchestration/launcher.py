"""The path by which a home's `dagster.yaml` names the launcher."""

from tokenstudy.orchestration.deployment.launcher import RoutingLauncher

__all__ = ["RoutingLauncher"]
