"""Documents on disk: corpora, the held-out text and the training text."""
