"""What a kind of arm provides besides its options: a way to make its files, and a way to open them."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from tokenstudy.arms.base import Tokenizer
from tokenstudy.study.arm import ArmSpec

Batches = Callable[[], Iterator[list[str]]]


@dataclass
class Workshop:
    """What a kind is given to make its files."""

    batches: Batches  # each call reads the training text from its start
    out: Path
    observed: Any = None  # the answer of `Kind.observe`, when it was asked beforehand
    notices: list[str] = field(default_factory=list)

    def documents(self) -> Iterator[str]:
        for batch in self.batches():
            yield from batch


class Kind(ArmSpec):
    libraries: ClassVar[tuple[str, ...]] = ()  # the distributions whose versions shape its files
    reads_source: ClassVar[bool] = False  # its files come from outside the store

    @abstractmethod
    def make(self, shop: Workshop) -> None:
        """Write the tokenizer into `shop.out`. The same input must give the same bytes."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Tokenizer:
        """Open what `make` wrote. Read all that is needed now, because the folder may be a temporary one."""

    def observe(self) -> Any:
        """JSON that changes when the outside files do."""
        return None

    @property
    def remote(self) -> Any:
        """What `observe` asks of the network, if it does."""
        return None
