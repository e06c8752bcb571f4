"""Between tokenizers and training: token files in, predictions and scores out."""
