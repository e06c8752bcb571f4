"""`byte-bpe`: byte-pair encoding over UTF-8 bytes, as in the GPT family. All 256 bytes are always entries."""

from typing import Literal

from tokenizers import models, pre_tokenizers, trainers

from tokenstudy.arms.engines.fast import FAST_FILE
from tokenstudy.arms.engines.ranks import byte_level_pipeline
from tokenstudy.arms.kind import Workshop
from tokenstudy.arms.patterns import split_pattern
from tokenstudy.arms.subword import SubwordKind

MAX_ENTRY_BYTES = 128  # or one long run of a character is merged into entries of megabytes


class ByteBpe(SubwordKind):
    """Trained by `tokenizers`. No entry reaches across a split that `pattern` or `digits` makes."""

    libraries = ("tokenizers",)

    kind: str = "byte-bpe"
    pattern: Literal["modern", "gpt2", "cl100k", "o200k"] = "modern"
    digits: Literal["single", "pairs", "triples", "runs"] | None = None  # default: the pattern's own

    @property
    def lossless_by_design(self) -> bool:
        return True

    def learn(self, shop: Workshop, size: int) -> None:
        if size < 256:
            raise self.too_small(256)
        pipeline = byte_level_pipeline(models.BPE(), split_pattern(self.pattern, self.digits))
        trainer = trainers.BpeTrainer(
            vocab_size=size,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            max_token_length=MAX_ENTRY_BYTES,
            show_progress=False,
        )
        pipeline.train_from_iterator(shop.batches(), trainer)
        if pipeline.get_vocab_size() < size:
            raise self.too_large(pipeline.get_vocab_size())
        pipeline.save(str(shop.out / FAST_FILE))
