"""One process's connection to a run in Postgres: its right to write, and getting both back after a restart.

Each writer has a seat: 0 is the driver's, and each worker has a further one. It holds an advisory lock on that
seat, and its token stands in the table `writers`. Whoever takes a seat over replaces the token and ends the old
holder's connection, so that one can neither write on nor come back.
"""

import logging
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import orjson
import psycopg
from psycopg.adapt import Buffer, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier
from psycopg.types.json import set_json_dumps

from ...errors import BiasgraphError, IncompleteError, InputError
from ...notices import warn
from .database import TAKEN_OVER

logging.getLogger("psycopg").addHandler(logging.NullHandler())  # It would remark on each lost connection too.

T = TypeVar("T")
Connection = psycopg.Connection[Any]
PATIENCE_SECONDS = 60.0
# With these, each end notices within a minute that the other's machine is gone.
_CLIENT_OPTIONS = {"connect_timeout": 8, "keepalives_idle": 20, "keepalives_interval": 5, "tcp_user_timeout": 60_000}
_WRITER_SETTINGS = (
    "SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 6;"
    # A plan that is prepared while the tables are still small would scan them for ever after.
    "SET enable_seqscan = off; SET jit = off"
)
_RUN = "(SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
_END_HOLDERS = f"""SELECT pg_terminate_backend(pid) FROM pg_locks
    WHERE locktype = 'advisory' AND classid = {_RUN} AND objsubid = 2 AND objid::int BETWEEN %s AND %s
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND pid <> pg_backend_pid()"""


@dataclass(frozen=True)
class Place:
    """Where a run is. `driver` is the token of the process that writes it."""

    address: str
    schema: str
    secrets: dict[str, str] = field(repr=False)
    driver: str = ""


class Link:
    """With no seat, it only reads. `restore` is called on each connection after the first."""

    def __init__(self, place: Place, seat: int | None, restore: Callable[[Connection], None]) -> None:
        self.place, self._seat, self._restore = place, seat, restore
        self._token, self._seated = secrets.token_hex(8) if seat else place.driver, False
        self._failure: BiasgraphError | None = None
        try:
            self._options = _CLIENT_OPTIONS | conninfo_to_dict(place.address) | {"client_encoding": "UTF8"}
        except psycopg.Error:
            raise InputError("Postgres cannot read the address of --store. Check the options after its ?.") from None
        try:
            self.connection = self._connect()
        except psycopg.Error as error:
            if not seat:
                raise InputError(f"Cannot open {place.address}: {self._cause(error)}") from None
            self._reconnect(error)

    def attempt(self, work: Callable[[Connection], T]) -> T:
        """Do it, and again on a new connection if this one is lost. It must be safe to do twice."""
        for _ in range(10):
            if self._failure:
                raise self._failure
            try:
                return work(self.connection)
            except psycopg.Error as error:
                if not self.connection.closed:
                    stopped = isinstance(error, psycopg.OperationalError)  # Such as a full disk.
                    raise (IncompleteError if stopped else InputError)(
                        f"{self.place.address} refused: {self._cause(error)}"
                    ) from None
                self._reconnect(error)
        raise IncompleteError(f"The connection to {self.place.address} keeps breaking.")

    def _reconnect(self, error: psycopg.Error) -> None:
        """This holds up the event loop, so no call starts while none could be stored."""
        warn(f"Lost the connection to {self.place.address}. Trying again for {PATIENCE_SECONDS:.0f} seconds.")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                self.connection = self._connect()
                return self._restore(self.connection)
            except psycopg.Error as again:
                error = again
                time.sleep(0.25)
            except BiasgraphError as refusal:
                self._failure = refusal
                raise
        self._failure = IncompleteError(f"{self.place.address} is not answering: {self._cause(error)}")
        raise self._failure

    def _connect(self) -> Connection:
        options: Any = self._options | self.place.secrets
        connection = psycopg.connect(autocommit=True, fallback_application_name="biasgraph", **options)
        try:
            connection.adapters.register_loader("numeric", _PlainNumber)
            set_json_dumps(_storable_json, connection)
            connection.execute(SQL("SET search_path TO {}").format(Identifier(self.place.schema)))
            if self._seat == 0 and not self._seated:
                self._make_schema(connection)
            if not _value(connection, "SELECT current_schema()"):
                raise InputError(
                    f"{self.place.address} does not hold this run, or hides it from this user: "
                    f"it shows no schema {self.place.schema}."
                )
            if self._seat is not None:
                connection.execute(_WRITER_SETTINGS)
                self._sit(connection, self._seat)
        except BaseException:
            connection.close()
            raise
        return connection

    def _make_schema(self, connection: Connection) -> None:
        if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise InputError(f"{self.place.address} has the encoding {encoding}. Replies need a database in UTF8.")
        if not _value(connection, "SELECT current_schema()"):
            connection.execute(SQL("CREATE SCHEMA {}").format(Identifier(self.place.schema)))
            connection.execute("CREATE TABLE writers (seat INTEGER PRIMARY KEY, token TEXT NOT NULL)")

    def _sit(self, connection: Connection, seat: int) -> None:
        if seat == 0 and not self._seated:
            if not _lock(connection, 0, seconds=0.5):  # One that has just ended lets go a moment later.
                raise InputError(f"Another process is writing this run in {self.place.address}. Wait, or stop it.")
            connection.execute("INSERT INTO writers VALUES (0, %s)" + _REPLACING, (self._token,))
            while connection.execute(_END_HOLDERS, (1, 2**31 - 1)).fetchall():
                time.sleep(0.02)
        else:
            if not self._seated:
                claim = "INSERT INTO writers SELECT %s, %s FROM writers WHERE seat = 0 AND token = %s"
                connection.execute(claim + _REPLACING, (seat, self._token, self.place.driver))
            self._check_tokens(connection)
            connection.execute(_END_HOLDERS, (seat, seat))
            if not _lock(connection, seat, seconds=10):
                raise IncompleteError(TAKEN_OVER)
            self._check_tokens(connection)
        self._seated = True

    def _check_tokens(self, connection: Connection) -> None:
        tokens = dict(connection.execute("SELECT seat, token FROM writers").fetchall())
        if (tokens.get(0), tokens.get(self._seat)) != (self.place.driver, self._token):
            raise IncompleteError(TAKEN_OVER)

    def _cause(self, error: psycopg.Error) -> str:
        cause = str(error).partition("\n")[0].removeprefix("connection failed: ")
        return cause + (". Give it in PGPASSWORD, in ~/.pgpass or with --store." if "password" in cause else "")


_REPLACING = " ON CONFLICT (seat) DO UPDATE SET token = EXCLUDED.token"


def _lock(connection: Connection, seat: int, *, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (locked := _value(connection, f"SELECT pg_try_advisory_lock({_RUN}::int, {seat})")):
        if time.monotonic() > deadline:
            break
        time.sleep(0.02)
    return bool(locked)


def _value(connection: Connection, query: str) -> Any:
    return connection.execute(query).fetchall()[0][0]


def _storable_json(value: object) -> bytes:
    """A graph's state may hold a NUL or a NaN, and JSONB takes neither."""
    text = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
    return re.sub(rb"(?<!\\)((?:\\\\)*)\\u0000", rb"\1\\ufffd", text) if b"\\u0000" in text else text


class _PlainNumber(Loader):
    """Sums and means come as SQLite gives them, not as Decimal."""

    def load(self, data: Buffer) -> float:
        text = bytes(data)
        return float(text) if b"." in text else int(text)
