"""`tokenstudy status`."""

from collections import Counter

from tokenstudy.cli.output import Format, FormatOption, StudyArgument, print_table, say


def status(study: StudyArgument, format: FormatOption = Format.TABLE) -> None:
    """Show whether each asset and partition is fresh, missing, stale, failed or blocked, and the time left."""
    from tokenstudy.orchestration.graph import StudyGraph
    from tokenstudy.orchestration.studies import load_study
    from tokenstudy.orchestration.survey import Survey

    graph = StudyGraph(load_study(study))
    survey = Survey(graph.wiring)
    rows = survey.rows(graph.nodes)
    print_table(rows, format)
    say(", ".join(f"{count} {state}" for state, count in Counter(row["state"] for row in rows).items()) + ".")
