"""The study file: its models, its loader and the shipped studies."""
