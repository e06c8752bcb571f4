"""`dagster dev`, with our web server in the place of Dagster's. It takes that command's arguments."""

from collections.abc import Sequence
from typing import Any

from dagster._cli import dev
from dagster_shared.ipc import open_ipc_subprocess


def _start(command: Sequence[str], **options: Any) -> Any:
    ours = f"{__package__}.webserver"
    return open_ipc_subprocess([ours if part == "dagster_webserver" else part for part in command], **options)


if __name__ == "__main__":
    # Starting the web server and the daemon ourselves would load every study once for each of them.
    dev.open_ipc_subprocess = _start  # type: ignore[assignment]
    dev.dev_command()
