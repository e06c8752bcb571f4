"""`tokenstudy dagster-home`."""

from typing import Annotated

import typer


def dagster_home(
    cluster: Annotated[bool, typer.Option("--cluster", help="Set up a new home for PostgreSQL and Celery.")] = False,
) -> None:
    """Set up the Dagster instance, and print the DAGSTER_HOME that points Dagster's own commands at it."""
    from tokenstudy.api.studies import default_jobs
    from tokenstudy.orchestration.running import instance

    folder = instance.cluster_home() if cluster else instance.dagster_home()
    with instance.open_instance() as opened:
        instance.size_gpu_pool(opened, default_jobs())
    typer.echo(folder)
