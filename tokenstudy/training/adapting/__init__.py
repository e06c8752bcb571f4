"""Puts another vocabulary into a published causal model, and trains it briefly."""
