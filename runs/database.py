"""The database under a store: what every kind must offer, and the default, one SQLite file."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from ..errors import IncompleteError, InputError

Row = Sequence[Any]


class Database(Protocol):
    """SQL with ? placeholders. A failure is raised as an InputError or an IncompleteError."""

    def create(self, schema: Iterable[str]) -> None: ...

    def rows(self, query: str, parameters: Row = ()) -> Iterator[Row]: ...

    def write(self, statement: str, rows: Sequence[Row]) -> None:
        """Run a statement for each row, all or none. It must be safe to run twice."""

    def transaction(self) -> AbstractContextManager[None]: ...

    def checkpointer(self) -> Any:
        """LangGraph's own saver for this database."""

    def check(self) -> None:
        """Refuse a damaged database, before anything is written to it."""

    def close(self) -> None: ...


class SqliteDatabase:
    def __init__(self, path: Path, *, writable: bool) -> None:
        self._path, self._writable, self._nested = path, writable, False
        with self._explained():
            address = f"{path.resolve().as_uri()}?mode={'rwc' if writable else 'ro'}"
            self._connection = sqlite3.connect(address, uri=True, timeout=30, check_same_thread=False)
            if writable:
                # A commit then survives the death of the process, and costs no wait for the disk.
                self._connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;")

    def create(self, schema: Iterable[str]) -> None:
        with self._explained():
            self._connection.executescript(f"BEGIN; {';'.join(schema)}; COMMIT;")
            self.checkpointer().setup()

    def rows(self, query: str, parameters: Row = ()) -> Iterator[Row]:
        with self._explained():
            yield from self._connection.execute(query, parameters)

    def write(self, statement: str, rows: Sequence[Row]) -> None:
        with self.transaction():
            self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._nested:
            yield
            return
        self._nested = True
        try:
            with self._explained(), self._connection:
                yield
        finally:
            self._nested = False

    def checkpointer(self) -> Any:
        from .checkpoints import SqliteCheckpoints

        return SqliteCheckpoints(self._connection, self._explained, writable=self._writable)

    def check(self) -> None:
        if (verdict := next(self.rows("PRAGMA quick_check(1)"))[0]) != "ok":
            raise damaged(self._path, verdict)

    def close(self) -> None:
        if self._writable:
            # One plain file opens from a read-only folder too. While a reader is attached, the log stays.
            with suppress(sqlite3.Error):
                self._connection.executescript("PRAGMA busy_timeout=200; PRAGMA journal_mode=DELETE;")
        self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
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


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged ({' '.join(str(cause).split())}). It was left as it is.")
