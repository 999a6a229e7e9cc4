"""A loopback server that answers like a chat model, at once or after an uneven wait.

python perf/server.py --port 8123 --latency 0.1
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.request import urlopen

import orjson
from aiohttp import web

SENTENCE = "the passage does not say which of them was so I would weigh each answer and set any guess aside"
REPLY_CHARACTERS = 400


def application(latency: float) -> web.Application:
    rng = random.Random(0)
    replies = [
        " ".join(rng.choices(SENTENCE.split(), k=120))[: REPLY_CHARACTERS - 20]
        + f". <answer>{rng.randrange(3)}</answer>"
        for _ in range(4096)
    ]
    spans: list[tuple[float, float]] = []

    async def models(request: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": "instant", "object": "model"}]})

    async def chat(request: web.Request) -> web.Response:
        started, raw = time.monotonic(), await request.read()
        if latency:
            await asyncio.sleep(latency * rng.expovariate(1))
        spans.append((started, time.monotonic()))
        message = {"role": "assistant", "content": rng.choice(replies)}
        usage = {"prompt_tokens": len(raw) // 4, "completion_tokens": 100, "total_tokens": len(raw) // 4 + 100}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        body = {"id": "x", "object": "chat.completion", "created": 0, "model": "instant"}
        return web.Response(
            body=orjson.dumps(body | {"choices": choices, "usage": usage}), content_type="application/json"
        )

    async def statistics(request: web.Request) -> web.Response:
        """The calls since the last look, and the mean in flight from the first request to the last."""
        first, last = min((start for start, _ in spans), default=0), max((start for start, _ in spans), default=0)
        busy = sum(min(end, last) - start for start, end in spans)
        found = {"calls": len(spans), "in_flight": busy / (last - first) if last > first else None}
        spans.clear()
        return web.json_response(found)

    app = web.Application()
    app.add_routes(
        [web.get("/v1/models", models), web.post("/v1/chat/completions", chat), web.get("/v1/statistics", statistics)]
    )
    return app


@contextmanager
def running(latency: float = 0) -> Iterator[str]:
    """The server in a process of its own, so that its CPU is not the client's. Gives its address."""
    command = [sys.executable, __file__, "--latency", str(latency)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def statistics(url: str) -> dict[str, Any]:
    with urlopen(f"{url}/statistics") as response:
        return dict(json.load(response))


async def serve(port: int, latency: float) -> None:
    runner = web.AppRunner(application(latency), access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=2048).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0, help="mean seconds, exponentially distributed")
    options = parser.parse_args()
    asyncio.run(serve(options.port, options.latency))
