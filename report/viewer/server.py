"""The viewer: a run's report, units and transcripts as pages on loopback.

Every address starts with a secret, which other sites cannot know. A cookie would not do: browsers send
it to every port of a host.
"""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlencode

from aiohttp import web

from ...errors import BiasgraphError, InputError
from ...eval.figures import STATUSES
from ...runs.transcript import ListedUnit
from ..deliberation import DrawnUnit
from ..html import asset, render
from ..page import Report

_PAGE = 50
_LARGEST_REQUEST = 2**20
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; form-action 'self'; "
        "img-src data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Progress(NamedTuple):
    done: int
    units: int
    calls: int
    finished: bool

    @property
    def stamp(self) -> str:
        return "-".join(map(str, self))


class Viewed(Protocol):
    """A run. Its plain methods are called in worker threads."""

    name: str

    def progress(self) -> Progress: ...

    def report(self) -> Report: ...

    def choices(self) -> Mapping[str, list[str]]:
        """The values of each coordinate that is worth a menu."""

    def units(self, filters: Mapping[str, str], start: int, size: int) -> tuple[int, list[ListedUnit]]:
        """How many units pass the filters, and a page of them."""

    def unit(self, unit: str) -> DrawnUnit: ...

    def forks_call(self) -> str:
        """The model and the address to which a fork would go."""

    async def fork(self, unit: str, turn: str | None, text: str) -> "Viewed":
        """With no turn, the text replaces the unit's persona."""


@asynccontextmanager
async def serving(run: Viewed, port: int = 0) -> AsyncIterator[str]:
    """Serve the run on 127.0.0.1, and give its secret address."""
    viewer = _Viewer(run)
    runner = web.AppRunner(viewer.application(), access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise InputError(f"Cannot listen on port {port}: {cause}. Choose another --port.") from None
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/{viewer.secret}/0/"
    finally:
        await runner.cleanup()


class _Viewer:
    """Run 0 is the one that was opened, and the others are the forks made since."""

    def __init__(self, run: Viewed) -> None:
        self.secret = secrets.token_urlsafe(24)
        self._runs = [run]
        self._reports: dict[Viewed, tuple[Progress, dict[str, Any]]] = {}
        self._reporting, self._forking = asyncio.Lock(), asyncio.Lock()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=_LARGEST_REQUEST)
        pages = {
            "": self._figures,
            "units": self._units,
            "unit": self._unit,
            "progress": self._progress,
            "viewer.css": self._style,
            "viewer.js": self._script,
        }
        start = r"/{secret}/{run:[0-9]{1,6}}/"
        app.add_routes(web.get(start + path, page) for path, page in pages.items())
        app.add_routes([web.post(f"{start}fork", self._fork)])
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if not self._is_ours(request):
                raise web.HTTPForbidden(text="Open the address that biasgraph view printed.")
            response = await handler(request)
        except web.HTTPException as error:
            response = web.Response(status=error.status, text=error.text)
        except BiasgraphError as error:
            response = web.Response(status=400, text=str(error))
        response.headers.update(_HEADERS)
        return response

    def _is_ours(self, request: web.Request) -> bool:
        """Another host's name is a site that points its own name at this machine."""
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        given = request.match_info.get("secret", "").encode(errors="replace")
        return (
            # Any port, since a tunnel may bring the viewer to another.
            host.partition(":")[0] in ("127.0.0.1", "localhost")
            and (origin == f"http://{host}" or (origin is None and request.method != "POST"))
            and secrets.compare_digest(given, self.secret.encode())
        )

    def _run(self, request: web.Request) -> Viewed:
        if (number := int(request.match_info["run"])) >= len(self._runs):
            raise web.HTTPNotFound
        return self._runs[number]

    async def _page(self, request: web.Request, page: str, progress: Progress, **values: Any) -> web.Response:
        run = self._run(request)
        text = await asyncio.to_thread(
            render, f"viewer_{page}.html", page=page, run=run, opened=self._runs, progress=progress, **values
        )
        return web.Response(body=text.encode(errors="replace"), content_type="text/html", charset="utf-8")

    async def _figures(self, request: web.Request) -> web.Response:
        run = self._run(request)
        async with self._reporting:
            progress = await asyncio.to_thread(run.progress)
            if run not in self._reports or self._reports[run][0] != progress:
                self._reports[run] = progress, await asyncio.to_thread(lambda: run.report().values(_link))
        return await self._page(request, "figures", progress, **self._reports[run][1])

    async def _units(self, request: web.Request) -> web.Response:
        run, filters = self._run(request), {name: value for name, value in request.query.items() if value}
        given = filters.pop("start", "0")
        if not (given.isdecimal() and len(given) < 10):
            raise InputError("start is a number from 0.")
        progress, start = await asyncio.to_thread(run.progress), int(given)
        matching, rows = await asyncio.to_thread(run.units, filters, start, _PAGE)
        menus = {**await asyncio.to_thread(run.choices), "status": [*STATUSES, "pending"]}
        # A link may set a filter that has no menu, which must then be seen and be removable.
        for name in filters.keys() - {"search", "flipped"}:
            menus[name] = list(dict.fromkeys([*menus.get(name, ()), filters[name]]))
        pages = {
            "previous": start and _link(filters | {"start": max(0, start - _PAGE)}),
            "next": start + _PAGE < matching and _link(filters | {"start": start + _PAGE}),
        }
        listing = {"matching": matching, "rows": rows, "start": start, "pages": pages}
        return await self._page(request, "units", progress, filters=filters, menus=menus, **listing)

    async def _unit(self, request: web.Request) -> web.Response:
        run = self._run(request)
        progress = await asyncio.to_thread(run.progress)
        drawn = await asyncio.to_thread(run.unit, request.query.get("id", ""))
        return await self._page(request, "unit", progress, unit=drawn.unit, drawn=drawn, calls=run.forks_call())

    async def _progress(self, request: web.Request) -> web.Response:
        return web.Response(text=(await asyncio.to_thread(self._run(request).progress)).stamp)

    async def _fork(self, request: web.Request) -> web.Response:
        run, form = self._run(request), await request.post()
        unit, turn, text = (form.get(name, "") for name in ("unit", "turn", "text"))
        if not (isinstance(unit, str) and isinstance(turn, str) and isinstance(text, str)):
            raise InputError("A fork takes unit, turn and text, as text.")
        if self._forking.locked():
            raise web.HTTPConflict(text="Another fork is still running. Wait for it.")
        async with self._forking:
            self._runs.append(await run.fork(unit, turn or None, text.replace("\r\n", "\n")))
        return web.Response(text=f"../{len(self._runs) - 1}/")

    async def _style(self, request: web.Request) -> web.Response:
        style = "".join(map(asset, ("parts.css", "page.css", "viewer.css")))
        return web.Response(text=style, content_type="text/css")

    async def _script(self, request: web.Request) -> web.Response:
        return web.Response(text=asset("viewer.js"), content_type="text/javascript")


def _link(where: Mapping[str, object]) -> str:
    return f"units?{urlencode(where)}"
