"""`bpe`: SentencePiece's byte-pair encoding, which merges the most frequent pair of pieces again and again."""

from tokenstudy.arms.sentencepiece_kind import SentencePieceKind


class Bpe(SentencePieceKind):
    algorithm = "bpe"

    kind: str = "bpe"
