"""Writes a first study for a user's files."""
