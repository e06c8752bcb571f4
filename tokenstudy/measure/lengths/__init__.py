"""How long documents and conversations are, and what they would be billed."""
