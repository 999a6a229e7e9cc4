"""A run's database as one schema in Postgres, with checkpoints by LangGraph's own saver."""

import marshal
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import IO, Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg import Error
from psycopg.rows import dict_row
from psycopg.sql import SQL, Identifier

from ...errors import IncompleteError
from .address import is_loopback, secrets_of
from .checkpoints import Inline, strict_serializer
from .database import Database, Deferred, Row
from .postgres_link import Connection, Link, Place


class PostgresDatabase:
    def __init__(self, place: Place, seat: int | None) -> None:
        self._reads_only, self._in_transaction = seat is None, False
        self._journal: IO[bytes] | None = None
        self._deferred = Deferred()
        self._link = Link(place, seat, self._restore)

    @classmethod
    def open(cls, address: str, schema: str, *, writable: bool) -> "PostgresDatabase":
        return cls(Place(address, schema, secrets_of(address), secrets.token_hex(8)), 0 if writable else None)

    def create(self, schema: Iterable[str]) -> None:
        script = ";".join(schema)
        self._link.attempt(lambda connection: connection.execute(script))
        self._link.attempt(lambda _: self.checkpointer().setup())

    def rows(self, query: str, parameters: Row = ()) -> Iterator[Row]:
        query, values = _translated(query), _storable(parameters)
        return iter(self._link.attempt(lambda connection: connection.execute(query, values).fetchall()))

    def write(self, statement: str, rows: Sequence[Row]) -> None:
        step = (_translated(statement), [_storable(row) for row in rows])
        if self._journal:
            self._link.attempt(partial(_execute, [step]))
            marshal.dump(step, self._journal)
        else:
            self._link.attempt(partial(_execute, [*self._deferred.take(), step]))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Its writes also go to a temporary file, from which they are repeated if the server restarts."""
        if self._journal:
            yield
            return
        with tempfile.TemporaryFile() as journal:
            begin = "BEGIN ISOLATION LEVEL REPEATABLE READ" if self._reads_only else "BEGIN"
            self._link.attempt(lambda connection: connection.execute(begin))
            self._journal = journal
            try:
                yield
                self._link.attempt(lambda connection: connection.commit())
            except BaseException:
                with suppress(Error):
                    self._link.connection.rollback()
                raise
            finally:
                self._journal = None

    def _restore(self, connection: Connection) -> None:
        if not self._journal:
            return
        if self._reads_only:
            raise IncompleteError(f"{self._link.place.address} restarted while it was being read. Try again.")
        connection.execute("BEGIN")
        end = self._journal.seek(0, 2)
        self._journal.seek(0)
        while self._journal.tell() < end:
            _execute([marshal.load(self._journal)], connection)

    def checkpointer(self) -> Any:
        return _Checkpoints(self._link, self._deferred)

    def check(self) -> None:
        """The server looks after its own files."""

    def shared(self) -> Callable[[int], Database]:
        # The password that was used, since another machine may lack this one's PGPASSWORD or ~/.pgpass.
        place, password = self._link.place, self._link.attempt(lambda connection: connection.info.password)
        used = {"password": password} if password else {}
        return partial(PostgresDatabase, replace(place, secrets=place.secrets | used))

    def only_here(self) -> bool:
        return is_loopback(self._link.attempt(lambda connection: connection.info.host))

    def drop(self) -> None:
        statement = SQL("DROP SCHEMA {} CASCADE").format(Identifier(self._link.place.schema))
        self._link.attempt(lambda connection: connection.execute(statement))

    def close(self) -> None:
        self._link.connection.close()


class _Checkpoints(Inline, PostgresSaver):
    """Its writes go with the next call or finished unit, in one round trip and one commit."""

    # The primary keys already start with the thread, and building these waits for every other run's queries.
    MIGRATIONS = ["SELECT 1" if "INDEX CONCURRENTLY" in step else step for step in PostgresSaver.MIGRATIONS]

    def __init__(self, link: Link, deferred: Deferred) -> None:
        PostgresSaver.__init__(self, link.connection, serde=strict_serializer())
        self._link, self._deferred = link, deferred
        self._emptied: set[str] = set()

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Iterator[Any]:
        if pipeline:  # Which the saver asks for whenever it writes.
            yield self._deferred
        else:
            with self._link.connection.cursor(binary=True, row_factory=dict_row) as cursor:
                yield cursor

    def delete_thread(self, thread_id: str) -> None:
        super().delete_thread(thread_id)
        self._emptied.add(thread_id)

    def put(self, config: Any, *args: Any, **kwargs: Any) -> Any:
        self._emptied.discard(config["configurable"]["thread_id"])
        return super().put(config, *args, **kwargs)

    def get_tuple(self, config: Any) -> CheckpointTuple | None:
        if config["configurable"]["thread_id"] in self._emptied:
            return None
        self._flush()
        return self._link.attempt(lambda _: PostgresSaver.get_tuple(self, config))

    def list(self, *args: Any, **kwargs: Any) -> Iterator[CheckpointTuple]:
        self._flush()
        return iter(self._link.attempt(lambda _: [*PostgresSaver.list(self, *args, **kwargs)]))

    def _flush(self) -> None:
        if steps := self._deferred.take():
            self._link.attempt(partial(_execute, steps))


def _execute(steps: Sequence[tuple[str, Sequence[Row]]], connection: Connection) -> None:
    """All or none: up to its end, a pipeline is one transaction."""
    with connection.pipeline(), connection.cursor() as cursor:
        for statement, rows in steps:
            for row in rows:
                cursor.execute(statement, row)


def _translated(query: str) -> str:
    return query.replace("%", "%%").replace("?", "%s")


def _storable(row: Row) -> Row:
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in row]
