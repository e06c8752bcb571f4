"""Models and training loops. Only this package imports torch."""
