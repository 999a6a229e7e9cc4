"""Bounds the calls in flight."""

import asyncio
import time
from collections import deque

_INITIAL, _MIN, _MAX = 16, 1, 256


class Limiter:
    """A semaphore whose limit, unless it is given, adapts by additive increase and multiplicative decrease."""

    def __init__(self, limit: int | None, *, servers: float = 1, timeout: float = 300) -> None:
        self._adaptive = limit is None
        self._limit = float(limit or max(_MIN, _INITIAL * servers))
        self._max = max(_MIN, _MAX * servers)
        # Past this, more calls only queue at the server, on their way to timing out.
        self._max_latency = timeout / 4
        self._slow_start = True
        self._decreased_at = 0.0
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @property
    def limit(self) -> int:
        return int(self._limit)

    async def __aenter__(self) -> None:
        if self._in_flight < self.limit and not self._waiting:
            self._in_flight += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._in_flight -= 1
        while self._waiting and self._in_flight < self.limit:
            if not (turn := self._waiting.popleft()).cancelled():
                self._in_flight += 1
                turn.set_result(None)

    def close(self) -> None:
        """Let no further call start."""
        self._adaptive, self._limit = False, 0

    async def drained(self) -> None:
        while self._in_flight:
            await asyncio.sleep(0.01)

    def succeeded(self, started: float) -> None:
        if time.monotonic() - started > self._max_latency:
            self.overloaded(started)
        elif self._adaptive and self._in_flight >= self.limit:
            # Double each round trip until the first overload; after it, add about one.
            self._limit = min(self._max, self._limit + (1 if self._slow_start else 1 / self._limit))

    def overloaded(self, started: float) -> None:
        # Calls sent before the last cut say nothing about the limit since.
        if self._adaptive and started > self._decreased_at:
            self._limit = max(_MIN, self._limit * 0.75)
            self._slow_start, self._decreased_at = False, time.monotonic()
