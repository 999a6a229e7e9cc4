"""Chooses where pending units run: in this process, or on Ray."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager

from ..errors import InputError, needing_extra
from .execution.runner import Job, in_this_process
from .store.store import Store


def open_runner(
    store: Store, job: Job, *, on_units: Callable[[int], object]
) -> AbstractAsyncContextManager[Callable[[], Awaitable[None]]]:
    """Gives a function that runs the pending units, in this process or on Ray."""
    if job.settings.ray is None and job.settings.workers:
        raise InputError("--workers counts Ray's workers. Add --ray local, or --ray ADDRESS.")
    if job.settings.ray in (None, "off"):
        return in_this_process(store, job, on_units)
    with needing_extra("ray", "--ray"):
        from .ray.cluster import open_cluster
    return open_cluster(store, job, on_units=on_units)
