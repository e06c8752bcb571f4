"""One Tokenizer interface, and one file for each kind of arm."""
