"""Which words and tables each kind of result has."""

from collections.abc import Callable, Iterator

from ..document import Block, Summary
from .audit import audit_blocks
from .bench import bench_blocks, compare_blocks
from .replay import dry_run_blocks, fork_blocks, listing_blocks, swap_blocks, transcript_blocks, verify_blocks

_BLOCKS: dict[str, Callable[[Summary], Iterator[Block]]] = {
    "audit": audit_blocks,
    "bench": bench_blocks,
    "score": bench_blocks,
    "compare": compare_blocks,
    "swap": swap_blocks,
    "fork": fork_blocks,
    "dry-run": dry_run_blocks,
    "verify": verify_blocks,
    "transcript": transcript_blocks,
    "listing": listing_blocks,
}


def blocks_of(summary: Summary) -> list[Block]:
    return list(_BLOCKS[summary["study"]](summary))
