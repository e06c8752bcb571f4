"""Predictions declared in advance, and their verdicts."""
