"""Ray's private names are still where they are set, and still read. No test here starts Ray."""

import inspect
import os

import pytest

ray = pytest.importorskip("ray")

from ray._private import node, ray_constants, services, worker  # noqa: E402

from biasgraph.runs.ray.connection import connected  # noqa: E402


def guards():
    return {
        "loopback": ray_constants.ENABLE_RAY_CLUSTER is False,
        "loopback in its processes": os.environ.get(ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR) == "0",
        "no API server": node.Node.start_api_server.__module__.startswith("biasgraph"),
        "no usage reports": os.environ.get("RAY_USAGE_STATS_ENABLED") == "0",
        "no upload": ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV is False,
    }


@pytest.fixture
def starts(monkeypatch):
    """The guards as they stood at each call of a stand-in for ray.init."""
    seen = []
    monkeypatch.setattr(ray, "init", lambda *_, **__: seen.append(guards()))
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    return seen


@pytest.mark.parametrize(
    ("reader", "use"),
    [
        (services.get_node_ip_address, "ray_constants.ENABLE_RAY_CLUSTER"),
        (node.Node.start_head_processes, "self.start_api_server("),
        (worker._maybe_modify_runtime_env, "ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV"),
        (worker.listen_error_messages, "print_to_stdstream("),
    ],
)
def test_ray_still_reads_each_name(reader, use):
    assert use in inspect.getsource(reader)


def test_a_private_cluster_starts_under_every_guard_and_ray_is_left_as_it_was(starts, capsys):
    before = guards(), dict(os.environ), worker.print_to_stdstream
    with connected("local", local_cpus=1):
        worker.print_to_stdstream({"lines": ["A worker died. More."], "is_err": False}, ignore_prefix=False)
    assert starts == [dict.fromkeys(guards(), True)]
    assert (guards(), dict(os.environ), worker.print_to_stdstream) == before
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("owner", "name"), [(ray_constants, "ENABLE_RAY_CLUSTER"), (node.Node, "start_api_server")])
def test_no_private_cluster_starts_if_a_guard_has_moved(starts, monkeypatch, owner, name):
    monkeypatch.delattr(owner, name)
    with pytest.raises(AttributeError, match=name), connected("local", local_cpus=1):
        pass
    assert starts == []
