"""The report's sections, each drawn from result tables."""
