"""A Ray actor that runs batches of a run's units, with its own connections to the store and the servers."""

import asyncio
import secrets
import socket
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any

from ...agents.settings import Settings
from ...errors import BiasgraphError, InputError
from ...models.connection import Source
from ...models.limiter import Limiter
from ..execution.library import as_method
from ..execution.runner import Job, open_schedulers
from ..execution.scheduler import BudgetSpentError, Scheduler
from ..store.database import Database
from ..store.store import Store
from .shipping import Parcel

SPENDING = "CREATE TABLE IF NOT EXISTS spending (spender TEXT PRIMARY KEY, tokens BIGINT NOT NULL)"


@dataclass(frozen=True, repr=False)
class Briefing:
    """What every worker is told. It holds the API key and the password, so it has no repr.

    Attributes:
        sources: Each model's servers. A chat model is in the parcel, under its name.
        only_on: The driver's machine and the reason, where the work can be done on no other.
    """

    settings: Settings
    parcel: Parcel
    agents: list[str]
    sources: Mapping[str | None, Source | None]
    open_database: Callable[[int], Database]
    workers: int
    only_on: tuple[str, str] | None


class SharedBudget:
    """Each spender keeps its total in the store, so that all see the run's, also after one has died."""

    def __init__(self, limit: int | None, database: Database) -> None:
        self._limit, self._database = limit, database
        self._name, self._spent = secrets.token_hex(8), 0

    def spend(self, tokens: int) -> bool:
        if self._limit is None:
            return True
        if tokens:
            self._spent += tokens
            self._database.write(
                "INSERT INTO spending VALUES (?, ?) ON CONFLICT (spender) DO UPDATE SET tokens = EXCLUDED.tokens",
                [(self._name, self._spent)],
            )
        ((total,),) = self._database.rows("SELECT COALESCE(SUM(tokens), 0) FROM spending")
        return bool(total < self._limit)


class Worker:
    """Seats count from 1. An expected failure is returned, since Ray would wrap a raised one in a traceback."""

    def __init__(self, briefing: Briefing, seat: int) -> None:
        self._briefing, self._seat = briefing, seat
        settings, workers = briefing.settings, briefing.workers
        share = settings.concurrency and len(range(seat - 1, settings.concurrency, workers))
        self._limiter = Limiter(share, servers=max(1, len(settings.base_url)) / workers, timeout=settings.timeout)
        self._stack = AsyncExitStack()
        self._opening: asyncio.Task[tuple[Store, SharedBudget, Callable[[], Scheduler]]] | None = None
        self._batches: set[asyncio.Task[None]] = set()
        self._stopped = False

    async def run(self, first: int, last: int) -> BiasgraphError | None:
        """Run what is pending of these chains. After a restart, Ray calls this again."""
        if self._stopped:
            return None
        self._batches.add(batch := asyncio.create_task(self._run(first, last)))
        await asyncio.wait([batch])
        self._batches.discard(batch)
        if batch.cancelled():
            return None
        error = batch.exception()
        return type(error)(str(error)) if isinstance(error, BiasgraphError) else batch.result()

    async def stop(self, seconds: float | None) -> None:
        """Start no further call, give those in flight this long to be stored, and let go of the store."""
        self._stopped = True
        self._limiter.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._limiter.drained(), seconds)
        for batch in self._batches:
            batch.cancel()
        await asyncio.gather(*self._batches, return_exceptions=True)
        await self._stack.aclose()

    async def _run(self, first: int, last: int) -> None:
        self._opening = self._opening or asyncio.create_task(self._open())
        store, budget, new_scheduler = await self._opening
        if first <= last and not budget.spend(0):
            raise BudgetSpentError
        await new_scheduler().run(store.pending_chains(first, last))

    async def _open(self) -> tuple[Store, SharedBudget, Callable[[], Scheduler]]:
        briefing = self._briefing
        if briefing.only_on and briefing.only_on[0] != socket.gethostname():
            raise InputError(briefing.only_on[1])
        code = briefing.parcel.open()
        sources = {name: source or code.pop(str(name)) for name, source in briefing.sources.items()}
        agents: Any = {name: as_method(code[name]) for name in briefing.agents}
        store = Store(briefing.open_database(self._seat))
        self._stack.callback(store.database.close)
        budget = SharedBudget(briefing.settings.budget, store.database)
        job = Job(briefing.settings, code, agents, sources)
        schedulers = open_schedulers(store, job, spend=budget.spend, limiter=self._limiter)
        return store, budget, await self._stack.enter_async_context(schedulers)
