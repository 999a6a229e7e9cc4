"""The database under a store: what every kind must offer, and the default, one SQLite file."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from ...errors import IncompleteError, InputError

Row = Sequence[Any]
Step = tuple[str, Sequence[Row]]
TAKEN_OVER = "Another process has taken over writing this run."


class Database(Protocol):
    """SQL with ? placeholders. A failure is raised as an InputError or an IncompleteError."""

    def create(self, schema: Iterable[str]) -> None: ...

    def rows(self, query: str, parameters: Row = ()) -> Iterator[Row]: ...

    def write(self, statement: str, rows: Sequence[Row], *further: Step) -> None:
        """Run a statement for each row, and then any further ones, all or none. It must be safe to run twice."""

    def transaction(self) -> AbstractContextManager[None]:
        """A writer writes all or none, and a reader sees one moment."""

    def checkpointer(self) -> Any:
        """LangGraph's own saver for this database."""

    def check(self) -> None:
        """Refuse a damaged database, before anything is written to it."""

    def shared(self) -> Callable[[int], "Database"]:
        """Can be pickled, and opens this database for the worker of a given number, until another driver opens it."""

    def is_local(self) -> bool:
        """Whether no other machine can reach it."""

    def close(self) -> None: ...


class WriteBuffer:
    """Stands in for a saver's cursor, and keeps its statements for the database's next commit."""

    def __init__(self) -> None:
        self._steps: list[Step] = []

    def execute(self, statement: str, row: Row) -> None:
        self._steps.append((statement, [row]))

    def executemany(self, statement: str, rows: Iterable[Row]) -> None:
        self._steps.append((statement, list(rows)))

    def take(self) -> list[Step]:
        steps, self._steps = self._steps, []
        return steps


class SqliteDatabase:
    def __init__(self, path: Path, *, writable: bool) -> None:
        self._path, self._writable, self._nested = path, writable, False
        with self._translating_errors():
            address = f"{path.resolve().as_uri()}?mode={'rwc' if writable else 'ro'}"
            self._connection = sqlite3.connect(address, uri=True, timeout=30, check_same_thread=False)
            if writable:
                # A commit then survives the death of the process, and costs no wait for the disk.
                self._connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;")

    def create(self, schema: Iterable[str]) -> None:
        with self._translating_errors():
            # Each driver starts a new generation, which fences off the workers of the one before.
            count = f"PRAGMA user_version = {self._generation() + 1}"
            self._connection.executescript(f"BEGIN IMMEDIATE; {';'.join(schema)}; {count}; COMMIT;")
            self.checkpointer().setup()

    def rows(self, query: str, parameters: Row = ()) -> Iterator[Row]:
        with self._translating_errors():
            yield from self._connection.execute(query, parameters)

    def write(self, statement: str, rows: Sequence[Row], *further: Step) -> None:
        with self.transaction():
            for step in ((statement, rows), *further):
                self._connection.executemany(*step)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._nested:
            yield
            return
        self._nested = True
        try:
            with self._translating_errors(), self._connection:
                if not self._writable:
                    self._connection.execute("BEGIN")
                yield
        finally:
            self._nested = False

    def checkpointer(self) -> Any:
        from .checkpoints import SqliteCheckpoints

        return SqliteCheckpoints(self._connection, self._checkpoint_cursor)

    @contextmanager
    def _checkpoint_cursor(self, writing: bool) -> Iterator[Any]:
        with self._translating_errors(), closing(self._connection.cursor()) as cursor:
            yield cursor

    def check(self) -> None:
        if (verdict := next(self.rows("PRAGMA quick_check(1)"))[0]) != "ok":
            raise damaged(self._path, verdict)

    def shared(self) -> Callable[[int], Database]:
        return partial(_WorkerSqliteDatabase, self._path.resolve(), self._generation())

    def is_local(self) -> bool:
        return True

    def _generation(self) -> int:
        ((count,),) = self.rows("PRAGMA user_version")
        return int(count)

    def close(self) -> None:
        if self._writable:
            # One plain file opens from a read-only folder too. While a reader is attached, the log stays.
            with suppress(sqlite3.Error):
                self._connection.executescript("PRAGMA busy_timeout=200; PRAGMA journal_mode=DELETE;")
        self._connection.close()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if self._writable and name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY")):
                raise IncompleteError(f"Cannot write to {self._path} ({error}). Is the disk full?") from None
            if name.startswith(("SQLITE_READONLY", "SQLITE_PERM", "SQLITE_CANTOPEN", "SQLITE_BUSY", "SQLITE_IOERR")):
                raise InputError(f"Cannot open {self._path}: {error}.") from None
            raise damaged(self._path, error) from None


class _WorkerSqliteDatabase(SqliteDatabase):
    """One of several writers. Its checkpoints wait in memory, since an open transaction would lock the others out."""

    def __init__(self, path: Path, generation: int, worker: int) -> None:
        super().__init__(path, writable=True)
        self._own_generation, self._buffer = generation, WriteBuffer()

    def write(self, statement: str, rows: Sequence[Row], *further: Step) -> None:
        for step in ((statement, rows), *further):
            self._buffer.executemany(*step)
        self._flush()

    @contextmanager
    def _checkpoint_cursor(self, writing: bool) -> Iterator[Any]:
        if writing:
            yield self._buffer
        else:
            self._flush()
            with super()._checkpoint_cursor(writing) as cursor:
                yield cursor

    def close(self) -> None:
        self._connection.close()

    def _flush(self) -> None:
        with self.transaction():
            for statement, rows in self._buffer.take():
                self._connection.executemany(statement, rows)
            if self._generation() != self._own_generation:
                raise IncompleteError(TAKEN_OVER)


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged ({' '.join(str(cause).split())}). It was left as it is.")
