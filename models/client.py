"""A model behind one or more servers: load balancing, retries with backoff, and circuit breakers."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential

from ..errors import IncompleteError
from ..notices import notify
from .failures import TransientError
from .limiter import Limiter
from .messages import Completion, Request, UnansweredError
from .settings import ModelSettings
from .transport import Transport

_FIRST_BACKOFF, _MAX_BACKOFF = 0.25, 8.0
_FAILURES_TO_OPEN_CIRCUIT, _OPEN_SECONDS = 3, 10.0
_RATE_LIMIT_SECONDS_A_RETRY = 20.0  # The default retries outlast two limits of a minute.


@dataclass(eq=False)
class _Replica:
    """A server, its load and its circuit breaker. While the circuit is open, units go to other replicas."""

    server: Transport
    units: int = 0
    failures: int = 0
    open_until: float = 0.0


class Client:
    """Keeps a unit on one server, whose prefix cache knows it, for as long as that server answers."""

    def __init__(self, servers: Sequence[Transport], settings: ModelSettings, limiter: Limiter) -> None:
        self._replicas = [_Replica(server) for server in servers]
        self._attempts, self._limiter = 1 + settings.retries, limiter
        self._assigned: dict[str, _Replica] = {}
        self._unanswered_in_a_row, self._answered_at, self._told_of_limit = 0, 0.0, False

    async def complete(self, request: Request, seeds: list[int], *, unit: str) -> list[Completion]:
        # Setting up tenacity costs CPU, so only a call that has failed pays for it.
        try:
            return await self._attempt(request, seeds, unit)
        except TransientError as error:
            unreported, faults = [error], 0

        async def attempt() -> list[Completion]:
            if unreported:
                raise unreported.pop()
            return await self._attempt(request, seeds, unit)

        def gives_up(state: Any) -> bool:
            nonlocal faults
            if state.outcome.exception().is_rate_limit:
                return self._has_waited_enough(state)
            faults += 1
            return faults >= self._attempts

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError), wait=_backoff, stop=gives_up, reraise=True
        )
        try:
            return await retrying(attempt)
        except TransientError as error:
            cause = f"{error.url} failed {retrying.statistics['attempt_number']} times in a row: {error}"
        # One prompt that breaks a server must not end the run; a server that answers nothing must.
        self._unanswered_in_a_row += 1
        if self._unanswered_in_a_row > 1:
            raise IncompleteError(f"The server is not answering. {cause}")
        raise UnansweredError(cause)

    def release(self, unit: str) -> None:
        if replica := self._assigned.pop(unit, None):
            replica.units -= 1

    async def close(self) -> None:
        for replica in self._replicas:
            await replica.server.close()

    def _has_waited_enough(self, state: RetryCallState) -> bool:
        """A rate limit is waited out for as long as the server answers any call now and then."""
        if state.upcoming_sleep > _MAX_BACKOFF and not self._told_of_limit:
            self._told_of_limit = True
            notify(f"Waiting {state.upcoming_sleep:.0f} s for the server's rate limit. The run goes on at its pace.")
        waited = time.monotonic() - max(self._answered_at, state.start_time)
        return state.attempt_number >= self._attempts and waited >= (self._attempts - 1) * _RATE_LIMIT_SECONDS_A_RETRY

    async def _attempt(self, request: Request, seeds: list[int], unit: str) -> list[Completion]:
        async with self._limiter:
            replica, started = self._route(unit), time.monotonic()
            try:
                completions = await replica.server.send(request, seeds)
            except TransientError as error:
                error.url = replica.server.url
                replica.failures += 1
                if replica.failures >= _FAILURES_TO_OPEN_CIRCUIT:
                    replica.open_until = time.monotonic() + _OPEN_SECONDS
                if error.overloaded:
                    self._limiter.overloaded(started)
                raise
            replica.failures = replica.open_until = self._unanswered_in_a_row = 0
            self._answered_at = time.monotonic()
            self._limiter.succeeded(started)
            return completions

    def _route(self, unit: str) -> _Replica:
        now, replica = time.monotonic(), self._assigned.get(unit)
        if replica is None or replica.open_until > now:
            self.release(unit)
            # The least loaded of those whose circuit is closed, or else the one that failed longest ago.
            replica = min(self._replicas, key=lambda each: (max(each.open_until, now), each.units))
            self._assigned[unit] = replica
            replica.units += 1
            # Round robin where the loads are equal.
            self._replicas.append(self._replicas.pop(self._replicas.index(replica)))
        return replica


def _backoff(state: Any) -> float:
    """Exponential backoff with jitter, but no less than the server's Retry-After."""
    seconds = wait_exponential(_FIRST_BACKOFF, _MAX_BACKOFF)(state) * random.uniform(0.5, 1)
    return float(max(seconds, state.outcome.exception().retry_after))
