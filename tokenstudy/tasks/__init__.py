"""Labelled rows, and their split into training and test rows."""
