"""From measurements to conclusions: intervals, hypotheses and the recommendation."""
