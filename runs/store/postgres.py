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
from .checkpoints import InlineSaver, strict_serializer
from .database import Database, Row, Step, WriteBuffer
from .postgres_session import DRIVER, Connection, Location, Session


class PostgresDatabase:
    def __init__(self, location: Location, writer: int | None) -> None:
        self._read_only = writer is None
        self._journal: IO[bytes] | None = None
        self._buffer = WriteBuffer()
        self._session = Session(location, writer, self._restore)

    @classmethod
    def open(cls, address: str, schema: str, *, writable: bool) -> "PostgresDatabase":
        return cls(Location(address, schema, secrets_of(address), secrets.token_hex(8)), DRIVER if writable else None)

    def create(self, schema: Iterable[str]) -> None:
        self._session.execute(";".join(schema))
        self._session.run(lambda _: self.checkpointer().setup())

    def rows(self, query: str, parameters: Row = ()) -> Iterator[Row]:
        query, values = _translated(query), _storable(parameters)
        return iter(self._session.run(lambda connection: connection.execute(query, values).fetchall()))

    def write(self, statement: str, rows: Sequence[Row], *further: Step) -> None:
        steps = [(_translated(text), [_storable(row) for row in own]) for text, own in ((statement, rows), *further)]
        if self._journal:
            for step in steps:
                self._session.run(partial(_execute, [step]))
                marshal.dump(step, self._journal)
        else:
            self._session.run(partial(_execute, [*self._buffer.take(), *steps]))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Its writes also go to a temporary file, from which they are repeated if the server restarts."""
        if self._journal:
            yield
            return
        with tempfile.TemporaryFile() as journal:
            self._session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ" if self._read_only else "BEGIN")
            self._journal = journal
            try:
                yield
                self._session.run(lambda connection: connection.commit())
            except BaseException:
                with suppress(Error):
                    self._session.connection.rollback()
                raise
            finally:
                self._journal = None

    def _restore(self, connection: Connection) -> None:
        if not self._journal:
            return
        if self._read_only:
            raise IncompleteError(f"{self._session.location.address} restarted while it was being read. Try again.")
        connection.execute("BEGIN")
        end = self._journal.seek(0, 2)
        self._journal.seek(0)
        while self._journal.tell() < end:
            _execute([marshal.load(self._journal)], connection)

    def checkpointer(self) -> Any:
        return _Checkpoints(self._session, self._buffer)

    def check(self) -> None:
        """The server looks after its own files."""

    def shared(self) -> Callable[[int], Database]:
        # The password that was used, since another machine may lack this one's PGPASSWORD or ~/.pgpass.
        location, password = self._session.location, self._session.run(lambda connection: connection.info.password)
        used = {"password": password} if password else {}
        return partial(PostgresDatabase, replace(location, secrets=location.secrets | used))

    def is_local(self) -> bool:
        return is_loopback(self._session.run(lambda connection: connection.info.host))

    def drop(self) -> None:
        self._session.execute(SQL("DROP SCHEMA {} CASCADE").format(Identifier(self._session.location.schema)))

    def close(self) -> None:
        self._session.connection.close()


class _Checkpoints(InlineSaver, PostgresSaver):
    """Its writes go with the next call or finished unit, in one round trip and one commit."""

    # The primary keys already start with the thread, and building these waits for every other run's queries.
    MIGRATIONS = ["SELECT 1" if "INDEX CONCURRENTLY" in step else step for step in PostgresSaver.MIGRATIONS]

    def __init__(self, session: Session, buffer: WriteBuffer) -> None:
        PostgresSaver.__init__(self, session.connection, serde=strict_serializer())
        self._session, self._buffer = session, buffer
        self._emptied: set[str] = set()

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Iterator[Any]:
        if pipeline:  # Which the saver asks for whenever it writes.
            yield self._buffer
        else:
            with self._session.connection.cursor(binary=True, row_factory=dict_row) as cursor:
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
        return self._session.run(lambda _: PostgresSaver.get_tuple(self, config))

    def list(self, *args: Any, **kwargs: Any) -> Iterator[CheckpointTuple]:
        self._flush()
        return iter(self._session.run(lambda _: [*PostgresSaver.list(self, *args, **kwargs)]))

    def _flush(self) -> None:
        if steps := self._buffer.take():
            self._session.run(partial(_execute, steps))


def _execute(steps: Sequence[Step], connection: Connection) -> None:
    """All or none: up to its end, a pipeline is one transaction."""
    with connection.pipeline(), connection.cursor() as cursor:
        for statement, rows in steps:
            for row in rows:
                cursor.execute(statement, row)


def _translated(query: str) -> str:
    return query.replace("%", "%%").replace("?", "%s")


def _storable(row: Row) -> Row:
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in row]
