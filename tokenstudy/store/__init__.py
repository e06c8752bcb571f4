"""Fingerprints and atomic artefacts: the only cache."""
