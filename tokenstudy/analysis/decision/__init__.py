"""From scores and counts to comparisons and the recommendation."""
