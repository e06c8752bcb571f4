"""Special tokens and chat templates, for every kind that learns."""
