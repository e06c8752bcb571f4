"""Other people's tokenizers."""
