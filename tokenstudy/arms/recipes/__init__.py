"""The ways of training a `byte-bpe` arm that go beyond one run of the stock trainer."""
