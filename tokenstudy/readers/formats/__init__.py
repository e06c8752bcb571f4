"""One file for each format, each with its `Reader`."""
