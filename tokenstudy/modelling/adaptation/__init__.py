"""What joins arms to a published model: its tokenizer, the ids that it trains on, its scores and its export."""
