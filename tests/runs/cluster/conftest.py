import pytest

from biasgraph.runs.store import address
from support.postgres import PASSWORD, Postgres


@pytest.fixture(scope="session")
def _postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(_postgres_server, monkeypatch, tmp_path):
    """Its password is in PGPASSWORD, and none is remembered from another test."""
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    monkeypatch.setattr(address, "_secrets", {})
    yield _postgres_server
    if _postgres_server.process.poll() is not None:
        _postgres_server.start()
