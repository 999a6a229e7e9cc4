import gc
from pathlib import Path

import pytest
from hypothesis import settings

from biasgraph.models.providers import PROVIDERS
from biasgraph.runs.garbage import collecting_garbage_seldom
from support.datasets import write_datasets
from support.server import FakeServer

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _less_garbage_collection():
    gc.freeze()  # All that the tests import stays until the end.
    with collecting_garbage_seldom():
        yield


@pytest.fixture(scope="session")
def shared_data():
    """Real benchmark files and recorded replies, which are kept outside the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside data in ../shared/data is absent")
    return folder


@pytest.fixture(autouse=True)
def _apart_from_this_machine(tmp_path, monkeypatch):
    variables = [name for each in PROVIDERS.values() for name in (each.key_variable, each.url_variable) if name]
    for name in (*variables, "OPENAI_API_VERSION", "LANGSMITH_TRACING"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANGGRAPH_STRICT_MSGPACK", "true")
    monkeypatch.setattr("biasgraph.runs.lineage.cache_folder", lambda: tmp_path / "cache")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server():
    """A fair model. A test may set its `reply`."""
    with FakeServer() as running:
        yield running


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Tiny made-up benchmarks, for --data."""
    return write_datasets(tmp_path_factory.mktemp("data"))
