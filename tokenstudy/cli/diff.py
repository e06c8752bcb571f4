"""`tokenstudy diff`."""

from typing import Annotated

import typer

from tokenstudy.cli.output import Format, FormatOption, StudyArgument, print_table, say


def diff(
    study: StudyArgument,
    before: Annotated[int, typer.Option("--from", help="An edition's number, or counted back from -1.")] = -2,
    after: Annotated[int, typer.Option("--to")] = -1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show which figures and verdicts moved between two editions of the results; by default the last two."""
    from tokenstudy.api import upkeep
    from tokenstudy.orchestration.planning.results import Results

    results = Results(study)
    moved = upkeep.diff(results.study, before, after)
    print_table(moved, format)
    editions = ", ".join(
        f"{edition.number} ({edition.finished})" for edition in results.statuses.ledger.editions()[-5:]
    )
    say(f"Figures that moved: {moved.height}. Latest editions: {editions}.")
