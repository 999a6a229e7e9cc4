"""Joins a Ray cluster, or starts a private one, for as long as a study needs it."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import node, ray_constants, worker

from ...errors import InputError
from ...notices import warn

_lock = threading.Lock()
_studies = 0
_connection = ExitStack()


@contextmanager
def connected(address: str, *, local_cpus: int | None) -> Iterator[None]:
    """Studies that run side by side share one connection, and one that the user made is left as it is."""
    global _studies
    with _lock:
        if ours := bool(_studies) or not ray.is_initialized():
            if not _studies:
                _connect(address, local_cpus)
            _studies += 1
    try:
        yield
    finally:
        with _lock:
            _studies -= ours
            if ours and not _studies:
                _connection.close()


def _connect(address: str, local_cpus: int | None) -> None:
    if address not in ("local", "auto"):
        _check_reachable(address)
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        # Under `uv run`, Ray would upload the working folder and build an environment for each worker.
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False, create=True))
        if address == "local":
            # Whoever reaches a Ray port can run code, so a private cluster listens on loopback only.
            stack.enter_context(patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"))
            stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
            # Even with the dashboard and usage reports off, this process would ask cloud metadata addresses.
            stack.enter_context(patch.object(node.Node, "start_api_server", lambda *_, **__: None))
        # Ray would print its news of dead workers and nodes to standard output, which is for results.
        _connection.enter_context(patch.object(worker, "print_to_stdstream", _pass_on, create=True))
        _connection.callback(ray.shutdown)
        try:
            ray.init(
                address,
                num_cpus=local_cpus if address == "local" else None,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
            )
        except Exception as error:
            _connection.close()
            raise InputError(f"Cannot use Ray at {address}: {' '.join(str(error).split())[:400]}") from None


def _pass_on(news: dict[str, Any], *_: object, **__: object) -> None:
    for line in news["lines"]:
        warn(f"Ray: {line.strip().partition('. ')[0]}.")


def _check_reachable(address: str) -> None:
    """Ray itself would try for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or not parts.port or parts.path or parts.username:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), timeout=8).close()
    except ValueError:
        raise InputError("--ray takes local, auto, off, or the HOST:PORT that `ray start --head` printed.") from None
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
