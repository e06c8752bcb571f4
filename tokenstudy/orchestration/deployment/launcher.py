"""Celery's run launcher, with each run routed by the assets that it builds."""

from dagster import DagsterRun
from dagster._core.launcher import CheckRunHealthResult, LaunchRunContext, WorkerStatus
from dagster_celery.launcher import CeleryRunLauncher

from tokenstudy.orchestration.planning.wiring import declarations
from tokenstudy.orchestration.running.definitions import QUEUE_TAG


class RoutingLauncher(CeleryRunLauncher):
    """A job's tags reach its own runs only. Asset backfills and sensors launch an implicit job, which has none."""

    def launch_run(self, context: LaunchRunContext) -> None:
        run = context.dagster_run
        training = {name for name, declaration in declarations().items() if declaration.trains}
        if QUEUE_TAG not in run.tags and any(key.path[-1] in training for key in run.asset_selection or ()):
            self._instance.add_run_tags(run.run_id, {QUEUE_TAG: "gpu"})
            context = context._replace(dagster_run=run.with_tags({**run.tags, QUEUE_TAG: "gpu"}))
        super().launch_run(context)

    def check_run_worker_health(self, run: DagsterRun) -> CheckRunHealthResult:
        """Celery cannot tell a busy worker from a dead one, and Dagster ends a run whose health is unknown. Dead runs
        are found by their locks instead."""
        return CheckRunHealthResult(WorkerStatus.RUNNING)
