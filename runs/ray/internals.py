"""The only uses of Ray's private names, for what its public API cannot do.

Ray reads its documented environment variables once, on import, which may be long before a study starts.
So they serve only for the processes that Ray starts, and in this one the constants behind them are set.
"""

import os
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from ray._private import node, ray_constants, worker


@contextmanager
def isolated() -> Iterator[None]:
    """A cluster that is started within this listens on loopback only, and has no API server."""
    with (
        # Whoever reaches a Ray port can run code.
        _updated(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        _replaced(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage reports off, the API server would ask cloud metadata addresses.
        _replaced(node.Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


@contextmanager
def no_uploads() -> Iterator[None]:
    """Turns off usage reports, and the upload of the working folder that Ray makes under `uv run`."""
    with (
        _updated(os.environ, RAY_USAGE_STATS_ENABLED="0"),
        _updated(vars(ray_constants), RAY_ENABLE_UV_RUN_RUNTIME_ENV=False),
    ):
        yield


def redirect_errors(to: Callable[[list[str]], None]) -> AbstractContextManager[None]:
    """Ray would print its reports of dead workers and nodes to standard output, which is for results."""
    return _updated(vars(worker), print_to_stdstream=lambda report, *_, **__: to(report["lines"]))


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Raises if Ray has moved the name, so that no cluster starts unguarded."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def _updated(mapping: MutableMapping[str, Any], **values: object) -> Iterator[None]:
    before = {name: mapping[name] for name in values if name in mapping}
    mapping.update(values)
    try:
        yield
    finally:
        for name in values:
            del mapping[name]
        mapping.update(before)
