"""Where everything is kept."""

import os
from pathlib import Path


def home_folder() -> Path:
    return Path(os.environ.get("TOKENSTUDY_HOME") or "data").expanduser().absolute()
