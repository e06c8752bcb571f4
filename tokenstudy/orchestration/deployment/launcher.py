"""Celery's run launcher, with each run routed by the assets that it builds."""

from typing import Any

from dagster_celery.launcher import CeleryRunLauncher

from tokenstudy.orchestration.assets.declaration import all_assets
from tokenstudy.orchestration.running.definitions import QUEUE_TAG


class RoutingLauncher(CeleryRunLauncher):
    """A job's tags reach its own runs only. Asset backfills and sensors launch an implicit job, which has none."""

    # Celery cannot tell a busy worker from a dead one, and Dagster ends a run whose health is unknown. Dead runs are
    # found by their locks instead.
    supports_check_run_worker_health = False

    def launch_run(self, context: Any) -> None:
        """Send a run that trains a model to the `gpu` queue."""
        run = context.dagster_run
        training = {name for name, asset in all_assets().items() if asset.trains}
        if QUEUE_TAG not in run.tags and any(key.path[-1] in training for key in run.asset_selection or ()):
            self._instance.add_run_tags(run.run_id, {QUEUE_TAG: "gpu"})
            context = context._replace(dagster_run=run.with_tags({**run.tags, QUEUE_TAG: "gpu"}))
        super().launch_run(context)
