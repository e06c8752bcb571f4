"""Audits: what a tokenizer does to text, as figures and examples. `suite.py` lists them."""
