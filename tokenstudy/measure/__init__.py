"""What a tokenizer does to text: gates, counts, audits and the probe."""
