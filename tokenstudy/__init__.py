"""Compare tokenizers with evidence from your own text."""
