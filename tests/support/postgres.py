"""A real PostgreSQL server of the tests' own, on a free loopback port."""

import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "kettle/drum@7"


def require(present, reason):
    """Skip, except in CI, where a skip would hide that nothing was tested."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(happened, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := happened()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Postgres:
    def __enter__(self):
        require(importlib.util.find_spec("psycopg"), "the extra `postgres` is not installed")
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        require(initdb, "PostgreSQL's server is not installed; .ci/postgres installs it")
        self._programs, self.port = Path(initdb).resolve().parent, free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="biasgraph-pg-"))
        self._user = "nobody" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root.
        (self._folder / "password").write_text(PASSWORD)
        for path in (self._folder, self._folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        options = ("-U", "lab", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
        assert self._spawn("initdb", "-D", "data", *options).wait() == 0, (self._folder / "log").read_text()
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    @property
    def address(self):
        return f"postgresql://lab@127.0.0.1:{self.port}/postgres"

    @property
    def with_password(self):
        return self.address.replace("@", f":{quote(PASSWORD, safe='')}@")

    def start(self):
        self.process = self._spawn("postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "")
        wait_until(self._answers)

    def crash(self):
        """Stop at once with no checkpoint, so that the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def restart(self):
        self.crash()
        self.start()

    def query(self, query):
        import psycopg

        with psycopg.connect(self.with_password, autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None

    def schemas(self):
        return {name for (name,) in self.query("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'biasgraph%'")}

    def _answers(self):
        import psycopg

        assert self.process.poll() is None, (self._folder / "log").read_text()
        with suppress(psycopg.OperationalError):
            return self.query("SELECT 1")

    def _spawn(self, program, *arguments):
        with (self._folder / "log").open("a") as log:
            command = [self._programs / program, *arguments]
            return subprocess.Popen(command, cwd=self._folder, user=self._user, stdout=log, stderr=log)
