"""Where everything is kept."""

import os
from pathlib import Path

from tokenstudy.paths import user_path


def home_folder() -> Path:
    """`TOKENSTUDY_HOME`, or else `data` in the working folder. It may not exist yet."""
    return user_path(os.environ.get("TOKENSTUDY_HOME") or "data").absolute()
