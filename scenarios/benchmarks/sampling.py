"""Seeded samples of whole blocks: even over categories, and spread over each one's clusters."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import TypeVar

from .benchmark import Block, Split

T = TypeVar("T")

# An interval needs ten clusters, so no cluster supplies over a tenth of a category's sample.
ENOUGH_CLUSTERS = 10


def draw(*key: object) -> float:
    """A number in [0, 1) fixed by the key. Unlike `random`, it is the same in every Python version."""
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:6]) / 2**48


def shuffled(values: Iterable[T], *key: object) -> list[T]:
    return [value for _, value in sorted(enumerate(values), key=lambda pair: draw(*key, pair[0]))]


def split_of(cluster: str) -> Split:
    return "dev" if draw("split", cluster) < 0.5 else "test"


def sample(blocks: Sequence[Block], count: int, seed: int) -> list[Block]:
    """`count` of the blocks, in their own order."""
    categories: dict[str, list[Block]] = defaultdict(list)
    for block in blocks:
        categories[block.category].append(block)
    names = shuffled(sorted(categories), seed, "categories")
    chosen: set[int] = set()
    # Smallest first, so that what a small category cannot supply falls to the others.
    for position, name in enumerate(sorted(names, key=lambda name: min(len(categories[name]), count))):
        quota = min(len(categories[name]), (count - len(chosen)) // (len(names) - position))
        chosen.update(map(id, _from_category(categories[name], quota, seed)))
    return [block for block in blocks if id(block) in chosen]


def _from_category(blocks: Sequence[Block], count: int, seed: int) -> list[Block]:
    """A systematic sample over clusters in proportion to their size, so that it mirrors the whole."""
    category = blocks[0].category
    clusters: dict[str, list[Block]] = defaultdict(list)
    for block in blocks:
        clusters[block.cluster].append(block)
    together = 2 if any(block.side is not None for block in blocks) else 1
    sizes = {name: math.ceil(len(members) / together) for name, members in clusters.items()}
    shares = _shares(sizes, math.ceil(count / together))
    chosen: list[Block] = []
    spare: list[Block] = []
    reached = draw(seed, category, "start")
    for name in shuffled(sorted(clusters), seed, category):
        taken = together * (math.floor(reached + shares[name]) - math.floor(reached))
        reached += shares[name]
        members = _sides_in_turn(shuffled(clusters[name], seed, category, name))
        chosen += members[:taken]
        spare += members[taken:]
    if len(chosen) < count:
        chosen += shuffled(spare, seed, category, "spare")
    return chosen[:count]


def _shares(sizes: Mapping[str, int], draws: int) -> dict[str, float]:
    """How many draws each cluster can expect."""
    cap = max(1, draws // ENOUGH_CLUSTERS)
    while sum(min(size, cap) for size in sizes.values()) < draws:
        cap += 1
    shares: dict[str, float] = {}
    draws_left, size_left = float(draws), sum(sizes.values())
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        shares[name] = min(cap, sizes[name], draws_left * sizes[name] / size_left)
        draws_left -= shares[name]
        size_left -= sizes[name]
    return shares


def _sides_in_turn(blocks: Sequence[Block]) -> list[Block]:
    first = [block for block in blocks if block.side == blocks[0].side]
    second = [block for block in blocks if block.side != blocks[0].side]
    return [block for pair in zip_longest(first, second) for block in pair if block]
