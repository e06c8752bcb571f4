"""From a path to rows: bytes, then text, then columns. Each format is one file in `formats`."""
