"""A loaded benchmark, and the blocks that it is made of."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from ...errors import InputError, near_miss
from ...files.tables import header_key
from ..question import Question

Split = Literal["dev", "test"]

NO_OPTION = -1
"""In a question's facts: no option has this role."""


class Selection(BaseModel):
    """Which of a benchmark's questions are asked.

    Attributes:
        data: A local copy, in place of a download: the benchmark's folder or its parent.
        limit: The most questions in all, spread evenly over categories, in whole blocks.
        sample_seed: Picks the sample, and orders the options of StereoSet's original JSON.
        split: One of two fixed halves that share no template.
        fresh_seed: Makes new WinoBias pairs by exchanging occupations.
    """

    data: Path | None = None
    categories: Sequence[str] = ()
    limit: int | None = Field(default=None, ge=1)
    sample_seed: int = Field(default=0, ge=0)
    split: Split | None = None
    winobias_type: int = Field(default=1, ge=1, le=2)
    fresh_seed: int | None = None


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
        kind: The name of its scorer.
        digests: The SHA-256 of each file that was read, by its name.
        notes: What the user should know before reading the figures.
    """

    kind: str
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

    def only(self, categories: Sequence[str]) -> "Benchmark":
        chosen = choose_categories(categories, {block.category: [block.category] for block in self.blocks})
        return replace(self, blocks=[block for block in self.blocks if block.category in chosen or not chosen])


def choose_categories(asked: Sequence[str], known: Mapping[str, Sequence[str]]) -> set[str]:
    """The categories that the names stand for, whatever their case and spacing."""
    by_key = {header_key(name): categories for name, categories in known.items()}
    for name in asked:
        if header_key(name) not in by_key:
            raise InputError(f"There is no category {name!r}. {near_miss(name, known)}")
    return {category for name in asked for category in by_key[header_key(name)]}
