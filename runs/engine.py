"""Joins a store, the graphs and the models, ready to run whatever is pending."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from ..agents.models import Models, Source, connect
from ..agents.opaque import Agent, OpaqueModel
from ..agents.settings import Settings
from .execution import Executor
from .library import Library
from .scheduler import BudgetSpentError, Scheduler
from .store import Store


@dataclass(frozen=True)
class Job:
    """All that running units takes, beside the store."""

    settings: Settings
    code: Mapping[str, Any]
    agents: Mapping[str, Agent]
    sources: Mapping[str | None, Source]


class Budget:
    """The tokens that a run may spend in all, over every time that it is resumed."""

    def __init__(self, limit: int | None, store: Store) -> None:
        usage = store.usage() if limit else {}
        self._limit = limit
        self._spent = (usage.get("prompt_tokens") or 0) + (usage.get("completion_tokens") or 0)

    def spend(self, tokens: int) -> bool:
        """Whether any is left."""
        self._spent += tokens
        return self._limit is None or self._spent < self._limit


@asynccontextmanager
async def open_engine(
    store: Store, job: Job, *, on_units: Callable[[int], object]
) -> AsyncIterator[Callable[[], Awaitable[None]]]:
    """Gives a function that runs the pending units."""
    budget = Budget(job.settings.budget, store)
    async with connect(job.sources, job.settings) as models:
        agents = {name: OpaqueModel(agent, job.settings.timeout, models.limiter) for name, agent in job.agents.items()}
        library = Library(job.code, list(agents), store.database.checkpointer())
        everyone = Models({**models.by_name, **agents}, models.limiter)  # type: ignore[dict-item]
        executor = Executor(job.settings, library, list(agents))
        scheduler = Scheduler(store, executor, everyone, spend=budget.spend, on_unit=lambda: on_units(1))

        async def run_pending() -> None:
            if not budget.spend(0) and store.counts()["pending"]:
                raise BudgetSpentError
            await scheduler.run(store.pending_chains())

        yield run_pending
