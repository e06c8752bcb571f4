"""The `tokenstudy` command: registers the commands and turns failures into exit statuses."""

import errno
import functools
import importlib
import io
import sqlite3
import sys
from collections.abc import Callable
from typing import Any

import typer

from tokenstudy.arms.engines.panics import panics_as_errors
from tokenstudy.cli.output import complain
from tokenstudy.errors import TokenstudyError
from tokenstudy.startup import collect_cycles_less_often

COMMANDS = {
    "Studies": ("init", "run", "status", "show", "ui"),
    "Tokenizers, with no study file": ("compare", "lengths", "inspect", "audit"),
    "Hand-over": ("export", "predict"),
    "Upkeep": ("diff", "verify", "gc", "dagster_home", "worker"),
}

app = typer.Typer(
    help="Which tokenizer should my model use? Evidence from your own text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _without_tracebacks(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(*args: Any, **kwargs: Any) -> None:
        try:
            with panics_as_errors():
                command(*args, **kwargs)
        except TokenstudyError as error:
            complain(str(error))
            raise typer.Exit(error.exit_status) from None
        except BrokenPipeError:
            raise  # `| head`; typer ends quietly
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            complain(f"{error}. Free some space, then run again." if full else str(error))
            raise typer.Exit(1) from None
        except Exception as error:
            # Dagster's database library wraps it, and is too slow to import here.
            if not isinstance(cause := getattr(error, "orig", error), sqlite3.OperationalError):
                raise
            complain(f"Dagster's records cannot be written ({cause}). If the disk is full, free some space.")
            raise typer.Exit(1) from None

    return guarded


for panel, names in COMMANDS.items():
    for name in names:
        function = getattr(importlib.import_module(f"tokenstudy.cli.{name}"), name)
        app.command(name.replace("_", "-"), rich_help_panel=panel)(_without_tracebacks(function))


def main() -> None:
    """The console script. Its output is UTF-8 in any locale."""
    collect_cycles_less_often()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # under an ASCII locale, such as cron's, a piece could not be printed
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app(prog_name="tokenstudy")
