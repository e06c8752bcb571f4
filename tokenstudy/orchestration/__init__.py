"""The Dagster graph and its driver. Only this package imports dagster."""
