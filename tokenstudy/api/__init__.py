"""The Python API: each command as a plain function."""
