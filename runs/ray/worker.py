"""A Ray actor that runs batches of a run's units, with its own connections to the store and the servers."""

import asyncio
import secrets
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any

from ...agents.settings import Settings
from ...errors import BiasgraphError
from ...models.limiter import Limiter
from ...models.server import Endpoint
from ..execution.library import as_method
from ..execution.runner import Job, open_schedulers
from ..execution.scheduler import BudgetSpentError
from ..store.database import Database
from ..store.store import Store
from .shipping import CodeBundle

SPENDING = "CREATE TABLE IF NOT EXISTS spending (spender TEXT PRIMARY KEY, tokens BIGINT NOT NULL)"


@dataclass(frozen=True, repr=False)
class WorkerConfig:
    """What every worker starts from. It holds the API key and the password, so it has no repr.

    Attributes:
        endpoints: The servers of each model. A chat model is in `code` instead, under its name.
        check_host: Refuses a host that cannot reach the run's servers or its store.
    """

    settings: Settings
    code: CodeBundle
    agents: list[str]
    endpoints: Mapping[str | None, list[Endpoint] | None]
    open_database: Callable[[int], Database]
    workers: int
    check_host: Callable[[str], None]


class SharedBudget:
    """A token budget for several processes. Each keeps its total in the store, where it outlives the process."""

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
    """Workers are numbered from 1. An expected failure is returned, since Ray would wrap a raised one."""

    def __init__(self, config: WorkerConfig, number: int) -> None:
        self._config, self._number = config, number
        settings, workers = config.settings, config.workers
        share = settings.concurrency and len(range(number - 1, settings.concurrency, workers))
        self._limiter = Limiter(share, servers=max(1, len(settings.base_url)) / workers, timeout=settings.timeout)
        self._stack = AsyncExitStack()
        self._opening: asyncio.Task[None] | None = None
        self._batches: set[asyncio.Task[None]] = set()
        self._stopped = False

    async def run(self, chains: Sequence[int]) -> BiasgraphError | None:
        """Run what is pending of these consecutive chains. After a restart, Ray calls this again."""
        if self._stopped:
            return None
        self._batches.add(batch := asyncio.create_task(self._run(chains)))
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

    async def _run(self, chains: Sequence[int]) -> None:
        self._opening = self._opening or asyncio.create_task(self._open())
        await self._opening
        if not chains:
            return
        if not self._budget.spend(0):
            raise BudgetSpentError
        await self._new_scheduler().run(self._store.pending_chains(chains[0], chains[-1]))

    async def _open(self) -> None:
        config = self._config
        config.check_host(socket.gethostname())
        code = config.code.load()
        sources = {name: endpoints or code.pop(str(name)) for name, endpoints in config.endpoints.items()}
        agents: Any = {name: as_method(code[name]) for name in config.agents}
        self._store = Store(config.open_database(self._number))
        self._stack.callback(self._store.database.close)
        self._budget = SharedBudget(config.settings.budget, self._store.database)
        job = Job(config.settings, code, agents, sources)
        schedulers = open_schedulers(self._store, job, spend=self._budget.spend, limiter=self._limiter)
        self._new_scheduler = await self._stack.enter_async_context(schedulers)
