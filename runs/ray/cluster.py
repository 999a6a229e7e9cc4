"""Runs a store's pending units on Ray. Ray places the workers, hands out the batches and restarts what dies."""

import asyncio
import math
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util import ActorPool

from ...errors import IncompleteError, InputError
from ...models.local.embedded import SERVER
from ...notices import notify, plural
from ..execution.runner import Job, tokens_spent
from ..execution.scheduler import BudgetSpentError
from ..store.address import is_loopback
from ..store.store import Store
from .connection import connected
from .shipping import CodeBundle
from .worker import SPENDING, SharedBudget, Worker, WorkerConfig

_MAX_DEFAULT_WORKERS = 16
_CPUS_PER_WORKER = 0.25  # Less than it uses, so that the workers of a lost node fit on the others.
_BATCHES_PER_WORKER = 2  # One keeps its calls in flight while the other runs out.
_MIN_FULL_BATCH = 256
_START_SECONDS, _DRAIN_SECONDS, _STOP_SECONDS = 180, 10, 1.5


@asynccontextmanager
async def open_cluster(
    store: Store, job: Job, *, on_units: Callable[[int], object]
) -> AsyncIterator[Callable[[], Awaitable[None]]]:
    """Gives a function that runs the pending units."""
    settings = job.settings
    chats = {str(name): source for name, source in job.sources.items() if not isinstance(source, list)}
    code = CodeBundle.of({**job.code, **chats}, job.references)
    store.database.create([SPENDING, "DELETE FROM spending"])
    SharedBudget(settings.budget, store.database).spend(tokens_spent(store) if settings.budget else 0)
    with connected(str(settings.ray), local_cpus=settings.workers):
        cpus = int(ray.cluster_resources().get("CPU", 0))
        count = settings.workers or max(1, min(cpus, _MAX_DEFAULT_WORKERS))
        count = min(count, settings.concurrency or count)
        servers = {name: source if isinstance(source, list) else None for name, source in job.sources.items()}
        check_host = partial(_check_host, socket.gethostname(), _local_only(store, job))
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            if node["Alive"]:
                check_host(node["NodeManagerHostname"])
        config = WorkerConfig(settings, code, list(job.agents), servers, store.database.shared(), count, check_host)
        actor: Any = ray.remote(
            num_cpus=_CPUS_PER_WORKER, scheduling_strategy="SPREAD", max_restarts=-1, max_task_retries=5
        )(Worker)
        workers = [actor.remote(config, number) for number in range(1, count + 1)]
        drain = 0.0
        try:
            await _start(workers)
            notify(f"Running on {plural(count, 'Ray worker')}.")
            yield partial(_run_pending, store, workers, job, on_units)
        except Exception as error:
            # Calls in flight are paid for, so let them be stored. A spent budget is no reason to hurry.
            drain = settings.timeout if isinstance(error, BudgetSpentError) else _DRAIN_SECONDS
            if isinstance(error, RayError) and not isinstance(error, RayTaskError):
                raise IncompleteError(f"Ray could not keep its workers going: {str(error).splitlines()[0]}") from None
            raise
        finally:
            await _stop(workers, drain)


def _local_only(store: Store, job: Job) -> str | None:
    """What the run needs that no other machine can reach, as a message for the user."""
    endpoints = [endpoint for source in job.sources.values() if isinstance(source, list) for endpoint in source]
    if local := [endpoint for endpoint in endpoints if is_loopback(urlsplit(endpoint.url).hostname)]:
        what, flag = "the embedded model" if local[0].identity.get("server") == SERVER else "the model", "--base-url"
    elif store.database.is_local():
        what, flag = "the run's store", "--store postgresql://..."
    else:
        return None
    return (
        f"The Ray cluster has other machines, which cannot reach {what} on this one. "
        f"Give {flag} with an address that all of them reach, or use --ray local."
    )


def _check_host(driver_host: str, local_only: str | None, host: str) -> None:
    if local_only and host != driver_host:
        raise InputError(local_only)


async def _start(workers: list[Any]) -> None:
    """An empty batch has each one load the code and open the store, so that a fault shows before any call."""
    try:
        failures = await asyncio.wait_for(asyncio.gather(*(each.run.remote([]) for each in workers)), _START_SECONDS)
    except TimeoutError:
        raise InputError(f"Ray found no room for {len(workers)} workers. Lower --workers, or add nodes.") from None
    except RayError as error:
        raise InputError(
            "A Ray worker could not start. Every node needs the same Python, biasgraph and extras. "
            f"Ray said: {str(error).strip().splitlines()[-1]}"
        ) from None
    for failure in filter(None, failures):
        raise failure


async def _run_pending(store: Store, workers: list[Any], job: Job, on_units: Callable[[int], object]) -> None:
    pool = ActorPool(workers * _BATCHES_PER_WORKER)
    chains = store.pending_chain_numbers()
    in_flight = job.settings.concurrency or _MIN_FULL_BATCH * len(job.settings.base_url)
    full = max(_MIN_FULL_BATCH, 2 * in_flight // len(workers))
    size = max(1, min(full, math.ceil(len(chains) / len(workers) / _BATCHES_PER_WORKER)))
    for start in range(0, len(chains), size):
        pool.submit(lambda worker, batch: worker.run.remote(batch), chains[start : start + size])
    # Progress is read from the store, so that a batch that runs twice counts once.
    pending, next_count = store.count_pending(), 0.0
    while pool.has_next():  # type: ignore[no-untyped-call]
        with suppress(TimeoutError):
            if failure := await asyncio.to_thread(pool.get_next_unordered, 0.3):
                raise failure
        if (now := time.monotonic()) > next_count or not pool.has_next():  # type: ignore[no-untyped-call]
            before, pending = pending, store.count_pending()
            on_units(before - pending)
            next_count = now + min(10, 20 * (time.monotonic() - now))  # Counting may take a twentieth of the time.


async def _stop(workers: list[Any], drain: float) -> None:
    try:
        stopped = asyncio.gather(*(worker.stop.remote(drain) for worker in workers), return_exceptions=True)
        await asyncio.wait([stopped], timeout=drain + _STOP_SECONDS)
    finally:
        for worker in workers:
            ray.kill(worker)
