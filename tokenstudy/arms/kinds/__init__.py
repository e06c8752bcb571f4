"""One file for each kind of arm: its options, its trainer and its loader."""
