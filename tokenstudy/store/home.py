"""Where everything is kept."""

import os
from pathlib import Path


def home_folder() -> Path:
    """`TOKENSTUDY_HOME`, or else `data` in the working folder. It may not exist yet."""
    return Path(os.environ.get("TOKENSTUDY_HOME") or "data").expanduser().absolute()
