"""`tokenstudy status`."""

from collections import Counter
from typing import Annotated

import typer

from tokenstudy.cli.output import Format, FormatOption, StudyArgument, print_table, say


def status(
    study: StudyArgument,
    estimate: Annotated[bool, typer.Option(help="Estimate the time left. The first time takes a calibration.")] = True,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show whether each asset and partition is fresh, missing, stale, failed or blocked, and the time left."""
    from tokenstudy.api.studies import default_jobs, load_study
    from tokenstudy.orchestration.planning.estimates import time_left
    from tokenstudy.orchestration.planning.staleness import Statuses
    from tokenstudy.orchestration.running.definitions import StudyGraph

    graph = StudyGraph(load_study(study))
    statuses = Statuses(graph.wiring)
    rows = statuses.rows(graph.nodes)
    print_table(rows, format)
    say(", ".join(f"{count} {state}" for state, count in Counter(row["state"] for row in rows).items()) + ".")
    if any(statuses[node].wanted for node in graph.nodes):
        if graph.study.needs:
            say(graph.study.needs.strip(), f"{graph.study.name} needs: ", "bold")
        if estimate:
            say(time_left(statuses, graph.nodes, default_jobs()))
