"""Spares the CPU that Python's garbage collector takes. It imports nothing heavy, so that it can cover imports."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_A_COLLECTION = 100_000


@contextmanager
def collecting_garbage_seldom() -> Iterator[None]:
    """At its default rate, the collector scans each module and open unit many times, for up to a fifth of all CPU."""
    before = gc.get_threshold()
    if not 0 < before[0] < _ALLOCATIONS_A_COLLECTION:
        yield
        return
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
