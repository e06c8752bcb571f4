"""`tokenstudy export`"""

from pathlib import Path
from typing import Annotated

import typer

from tokenstudy.cli.output import StudyArgument, console, say
from tokenstudy.inert import visible


def export(
    study: StudyArgument,
    arm: Annotated[str, typer.Argument(help="The arm to hand over.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    task: Annotated[str | None, typer.Option(help="Include the task model for this task.")] = None,
    budget: Annotated[str | None, typer.Option(help="With --task: which budget's model. Default: the first.")] = None,
    seed: Annotated[int | None, typer.Option(help="With --task: which seed's model. Default: the first.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace an earlier export in the folder.")] = False,
) -> None:
    """Write an arm as a folder that AutoTokenizer.from_pretrained loads, with a card of where it came from."""
    from tokenstudy.api import export as api

    exported = api.export(study, arm, folder, task=task, budget=budget, seed=seed, replace=replace)
    say(f"Reloaded with AutoTokenizer: the same ids on {exported.compared_texts:,} texts.")
    if exported.needs_preparation:
        say("This tokenizer takes text that is already cut into words, and refuses any other. Its README.md shows how.")
    console().print(visible(str(exported.folder)), soft_wrap=True)
