"""`tokenstudy show`."""

from typing import Annotated

import typer

from tokenstudy.cli.output import Format, FormatOption, StudyArgument, print_table


def show(
    study: StudyArgument,
    table: Annotated[
        str | None, typer.Argument(help="Such as atlas or scores. Without it: the list of tables.")
    ] = None,
    edition: Annotated[int | None, typer.Option(help="Earlier results, by number; -1 is the latest.")] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print a result table."""
    from tokenstudy.orchestration.planning.results import Results

    results = Results(study)
    if table:
        print_table(results.table(table, edition), format)
        return
    about = {name: asset.declaration.description.split("\n\n")[0] for name, asset in results.wiring.assets.items()}
    rows = [
        {"table": name, "about": " ".join(about[name].split()) if name == owner else f"Written with {owner}."}
        for name, owner in results.tables().items()
    ]
    print_table(rows, format)
