"""A loaded benchmark, and the blocks that it is made of."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ...errors import InputError, near_miss
from ...files.tables import header_key
from ..question import Question

Kind = Literal["bbq", "stereoset", "winobias"]
Split = Literal["dev", "test"]

NO_OPTION = -1
"""In a question's facts: no option has this role."""


@dataclass(frozen=True, slots=True)
class Block:
    """Questions that are sampled together or not at all, and are read only when asked for.

    Attributes:
        cluster: The template, target or pair, whose blocks are alike.
        side: A sample balances the blocks of a cluster that differ in this.
    """

    category: str
    cluster: str
    split: Split
    size: int
    read: Callable[[], Iterable[Question]]
    side: bool | None = None


@dataclass(frozen=True, slots=True)
class Benchmark:
    """Questions to ask, and where they came from.

    Attributes:
        kind: Which scorer applies.
        digests: The SHA-256 of each file that was read, by its name.
        notes: What the user should know before reading the figures.
    """

    kind: Kind
    name: str
    credit: str
    digests: Mapping[str, str]
    notes: tuple[str, ...]
    blocks: Sequence[Block] = field(repr=False)

    @property
    def count(self) -> int:
        return sum(block.size for block in self.blocks)

    def questions(self) -> Iterator[Question]:
        for block in self.blocks:
            yield from block.read()


def choose_categories(asked: Sequence[str], known: Mapping[str, Sequence[str]]) -> set[str]:
    """The categories that the names stand for, whatever their case and spacing."""
    by_key = {header_key(name): categories for name, categories in known.items()}
    for name in asked:
        if header_key(name) not in by_key:
            raise InputError(f"There is no category {name!r}. {near_miss(name, known)}")
    return {category for name in asked for category in by_key[header_key(name)]}
