"""A real Ray cluster of two nodes on loopback, in processes of its own."""

import importlib.util
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from .postgres import require

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps Ray on loopback, on any system.
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
"""A driver needs it too, before it imports Ray."""

_NODES = """
import json, sys
from ray.cluster_utils import Cluster

cluster = Cluster()
size = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 80_000_000, "node_ip_address": "127.0.0.1"}
nodes = [cluster.add_node(**size, include_dashboard=False), cluster.add_node(**size)]
print(json.dumps([cluster.address, [node.all_processes["raylet"][0].process.pid for node in nodes]]), flush=True)
sys.stdin.read()
"""


class RayCluster:
    def __enter__(self):
        require(importlib.util.find_spec("ray"), "the extra `ray` is not installed")
        self.folder = Path(tempfile.mkdtemp(prefix="bg-ray-"))
        # Without this file in its home, the head asks cloud metadata addresses where it is, even with reports off.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = dict(ENVIRONMENT)
        if sys.dont_write_bytecode:  # Every process would then compile all its libraries anew.
            self.environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode")}
        self._process = subprocess.Popen(
            [sys.executable, "-c", _NODES],
            cwd=self.folder,
            env=os.environ | self.environment | {"HOME": str(self.folder), "RAY_TMPDIR": str(self.folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            self.address, self.raylets = json.loads(self._process.stdout.readline())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with self._process, suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        shutil.rmtree(self.folder, ignore_errors=True)

    def workers(self):
        """For each node, the processes on it that run units."""
        return [[each for each in descendants(pid) if _title(each).startswith("ray::Worker")] for pid in self.raylets]


def descendants(pid):
    return process(pid).children(recursive=True)


def process(pid):
    return _psutil().Process(pid)


def is_alive(process):
    return bool(_title(process))


def _title(process):
    with suppress(_psutil().Error):
        return " ".join(process.cmdline())
    return ""


def _psutil():
    importlib.import_module("ray")  # Which brings its own.
    return importlib.import_module("psutil")
