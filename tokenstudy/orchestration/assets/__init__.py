"""The assets of a study, one file for each stage."""
