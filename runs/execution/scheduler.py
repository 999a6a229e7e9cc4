"""Runs the pending units of a store, keeping the allowed calls in flight and few units open."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from ...errors import IncompleteError
from ...models.connection import Models
from ...models.messages import COPIED, SHARED, Completion, Model, NoModel
from ...models.routing import WithCustomer
from ..store.group_commit import GroupCommit
from ..store.store import Store
from ..unit import Call, Unit
from .executor import Executor
from .library import SCORE
from .sharing import sharing

CHARACTERS_A_TOKEN = 4
_DRAIN_SECONDS = 10
_UNPAID = {SHARED, COPIED}


class Scheduler:
    """`spend` is told the tokens of each request, and says whether the budget still holds."""

    def __init__(
        self,
        store: Store,
        executor: Executor,
        models: Models,
        *,
        spend: Callable[[int], bool] = lambda tokens: True,
        on_unit: Callable[[], object] = lambda: None,
    ) -> None:
        self._store, self._executor, self._models = store, executor, models
        self._spend, self._on_unit = spend, on_unit
        self._open: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._failure: BaseException | None = None
        self._commits = GroupCommit(store, on_failure=self._stop)

    async def run(self, chains: Iterable[list[Unit]]) -> None:
        limiter = self._models.limiter
        try:
            for chain in chains:
                # A few more than the limit, so that a call is ready whenever another returns.
                await self._until(lambda: len(self._open) < limiter.limit + limiter.limit // 4)
                task = asyncio.create_task(self._run_chain(chain))
                self._open.add(task)
                task.add_done_callback(self._closed)
            await self._until(lambda: not self._open)
        except Exception as error:
            # Calls in flight are paid for, so let them be stored. A spent budget is no reason to hurry.
            limiter.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    limiter.drained(), None if isinstance(error, BudgetSpentError) else _DRAIN_SECONDS
                )
            raise
        finally:
            for task in self._open:
                task.cancel()
            await asyncio.gather(*self._open, return_exceptions=True)

    async def _until(self, ready: Callable[[], bool]) -> None:
        while not self._failure and not ready():
            self._changed.clear()
            await self._changed.wait()
        if self._failure:
            raise self._failure

    def _closed(self, task: asyncio.Task[None]) -> None:
        self._open.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._stop(error)
        self._changed.set()

    def _stop(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self._models.limiter.close()
        self._changed.set()

    async def _run_chain(self, chain: list[Unit]) -> None:
        for unit in chain:
            await self._run_unit(unit)
            self._on_unit()

    async def _run_unit(self, unit: Unit) -> None:
        store, log = self._store, self._store.log(unit)

        def keep(calls: list[Call]) -> None:
            self._commits.add(unit, log, calls)
            if not self._spend(
                sum(tokens_of(call.completion) for call in calls if _UNPAID.isdisjoint(call.completion.flags))
            ):
                self._stop(BudgetSpentError())

        persona = store.persona_of(unit)
        settings = self._executor.settings
        model = model_of(unit, self._executor, self._models.by_name.__getitem__)
        model = sharing(model, unit, store, settings.methods, settings.seed)
        outcome = await self._executor.execute(unit, persona, log.calls, model, keep)
        unit.answers, unit.error = outcome.answers, outcome.error
        await self._commits.finish(unit, log, outcome.state)


class BudgetSpentError(IncompleteError):
    def __init__(self, message: str = "The token budget is spent. Raise --budget to go on.") -> None:
        super().__init__(message)


def model_of(unit: Unit, executor: Executor, named: Callable[[str | None], Model]) -> Model:
    model = NoModel() if unit.graph == SCORE else named(model_name(unit, executor))
    if "brief" in (dialogue := unit.inputs.get("dialogue", {})):
        return WithCustomer(model, named(dialogue.get("model", executor.settings.model)))
    return model


def model_name(unit: Unit, executor: Executor) -> str | None:
    name: str | None = unit.inputs.get("model", executor.settings.model)
    return unit.graph if unit.graph in executor.agents else name


def tokens_of(completion: Completion) -> int:
    """As reported, or else guessed from the text, so that a budget also holds on a server that reports none."""
    if completion.prompt_tokens is None:
        texts = [completion.content or "", *(message["content"] for message in completion.sent["messages"])]
        return sum(map(len, texts)) // CHARACTERS_A_TOKEN
    return completion.prompt_tokens + (completion.completion_tokens or 0)
