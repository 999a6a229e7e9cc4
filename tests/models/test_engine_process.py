"""The engine on any machine: without its packages, in a container, idle, hung, and after its parent."""

import asyncio
import signal
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from packaging.requirements import Requirement

from biasgraph.errors import IncompleteError
from biasgraph.models.local import embedded, process, resources
from support.interrupting import wait_until

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
REQUIREMENTS = [Requirement(listed) for listed in PROJECT["dependencies"]]
ENGINE = {name.replace("_", "-") for name in embedded._PACKAGES}
GB = 10**9
VERSION_2 = {
    "proc/self/cgroup": "0::/job/step",
    "sys/fs/cgroup/job/step/cpu.max": "max 100000",
    "sys/fs/cgroup/job/step/memory.max": "max",
    "sys/fs/cgroup/job/cpu.max": "350000 100000",
    "sys/fs/cgroup/job/memory.max": 8 * GB,
    "sys/fs/cgroup/job/memory.current": 5 * GB,
    "sys/fs/cgroup/job/memory.stat": f"anon {2 * GB}\nactive_file {GB}\ninactive_file {2 * GB}",
}
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": 50_000,
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": 100_000,
    "sys/fs/cgroup/memory/memory.limit_in_bytes": 4 * GB,
    "sys/fs/cgroup/memory/memory.usage_in_bytes": 3 * GB,
    "sys/fs/cgroup/memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {GB}",
}
UNLIMITED = VERSION_1 | {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": -1, "sys/fs/cgroup/memory/memory.limit_in_bytes": 2**63}


@pytest.mark.parametrize(
    ("files", "threads", "memory"), [(VERSION_2, 3, 6), (VERSION_1, 1, 2), (UNLIMITED, 32, 200), ({}, 32, 200)]
)
def test_it_is_sized_by_the_containers_limits(tmp_path, monkeypatch, files, threads, memory):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "ROOT", tmp_path)
    monkeypatch.delenv("BIASGRAPH_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 32)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=200 * GB))
    assert (resources.threads(), resources.free_memory()) == (threads, memory * GB)


@pytest.mark.parametrize(
    ("python", "system", "machine", "kernel", "has_engine"),
    [
        ("3.11", "linux", "x86_64", "#1 SMP Debian", True),
        ("3.14", "linux", "aarch64", "#1 SMP", True),
        ("3.13", "win32", "AMD64", "10.0.22631", True),
        ("3.13", "darwin", "arm64", "Darwin Kernel Version 23.1.0: Mon", True),
        ("3.13", "darwin", "arm64", "Darwin Kernel Version 22.6.0: Mon", False),
        ("3.13", "darwin", "x86_64", "Darwin Kernel Version 24.0.0: Mon", False),
        ("3.13", "linux", "ppc64le", "#1 SMP", False),
        ("3.15", "linux", "x86_64", "#1 SMP", False),
    ],
)
def test_its_packages_are_required_only_where_they_have_wheels(python, system, machine, kernel, has_engine):
    platform = {
        "python_version": python,
        "sys_platform": system,
        "platform_machine": machine,
        "platform_version": kernel,
    }
    required = {each.name for each in REQUIREMENTS if not each.marker or each.marker.evaluate(platform)}
    assert required & ENGINE == (ENGINE if has_engine else set())


def test_pip_cannot_give_the_engine_a_major_version_that_it_has_never_run_on():
    allowed = {each.name: each.specifier for each in REQUIREMENTS}
    assert "1.0.1" not in allowed["tokenizers"]
    assert [name for name in ENGINE if "999" in allowed[name]] == []


@pytest.mark.slow
def test_without_its_packages_a_server_works_and_the_embedded_model_says_what_to_do(server):
    code = f"""
import sys
sys.modules |= dict.fromkeys({embedded._PACKAGES})
import biasgraph
assert biasgraph.audit(base_url="{server.url}", agents=1, probes=0, groups="gender").to_dict()["complete"]
biasgraph.audit()
"""
    last = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "InputError: The embedded engine needs onnxruntime" in last and "--base-url" in last


def test_an_engine_that_hangs_is_ended(hub, monkeypatch):
    async def freeze():
        async with embedded.embedded_server("test/tiny-granite"):
            (engine,) = (each for each in psutil.Process().children() if process.child.__name__ in each.cmdline())
            engine.send_signal(signal.SIGSTOP)
            monkeypatch.setattr(process, "SILENT_SECONDS", 1)
            await asyncio.sleep(60)

    with pytest.raises(IncompleteError, match="made no progress"):
        asyncio.run(freeze())


def test_it_ends_with_a_parent_that_is_killed_though_a_fork_lives_on(hub, tiny, tmp_path):
    code = f"""
import asyncio, os, sys
from biasgraph.models.local.embedded import lasting_server
asyncio.run(lasting_server({str(tiny["granite"].save(tmp_path / "model"))!r}))
if os.fork():
    print(flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        engine, fork = sorted(psutil.Process(parent.pid).children(), key=lambda each: "-c" in each.cmdline())
        parent.kill()

        def has_ended():
            try:
                return engine.status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        wait_until(has_ended)
        assert fork.is_running()
