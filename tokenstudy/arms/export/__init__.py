"""Handing a tokenizer over."""
