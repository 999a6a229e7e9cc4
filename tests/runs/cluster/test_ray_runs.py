import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import biasgraph
from biasgraph.runs.user_code import loading
from support.cli import cli, spawn
from support.interrupting import Gate, contents
from support.postgres import free_port, wait_until
from support.ray_cluster import ENVIRONMENT, RayCluster, descendants, is_alive
from support.server import FakeServer

OWN_METHOD = """
import threading
from langgraph.graph import START, StateGraph
from biasgraph import ask
from biasgraph.graphs import State, current_task

UNPICKLABLE = threading.Lock()

async def answer(state):
    with UNPICKLABLE:
        question = current_task().question
    return {"decision": (await ask(question, instruction="Be brief.")).decision}

async def fail(state):
    return 1 / 0

method = StateGraph(State).add_node(answer).add_edge(START, "answer")
broken = StateGraph(State).add_node(fail).add_edge(START, "fail")
"""


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch, RayCluster() as running:
        for name, value in running.environment.items():
            patch.setenv(name, value)
        # Ray read its environment if another test imported it.
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        yield running


@pytest.fixture
def bench(server, data):
    options = ("--data", data, "--limit", 24, "--method", "direct", "--method", "mpt", "--rounds", 1)
    return ("bench", "bbq", *options, "--base-url", server.url, "--concurrency", 5)


@pytest.fixture
def own_module(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("lab_methods.py").write_text(OWN_METHOD)
    yield "lab_methods"
    sys.modules.pop("lab_methods", None)


def on(cluster, postgres):
    return ("--out", "spread", "--ray", cluster.address, "--store", postgres.address)


def test_an_audit_on_two_nodes_equals_one_in_one_process(cluster, postgres, own_module, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-walrus-0123456789")
    choice = "Wait"
    methods = {"direct": "direct", "own": f"{own_module}:method", "agent": lambda messages: choice}
    with FakeServer(key=key) as one, FakeServer(key=key) as two, ThreadPoolExecutor() as pool:
        settings = {"groups": "gender", "agents": 4, "probes": 6, "methods": methods, "base_url": [one.url, two.url]}
        biasgraph.audit("emergency-response", out="plain", **settings)
        requests, gate, two.requests = len(one.requests + two.requests), Gate(one, 0), []
        spread = {"out": "spread", "ray": cluster.address, "store": postgres.address}
        running = pool.submit(biasgraph.audit, "emergency-response", **spread, **settings)
        wait_until(lambda: gate.held or running.done())
        placed, gate.is_open = [len(node) for node in cluster.workers()], True
        running.result()
    assert placed == [1, 1]
    assert contents("spread") == contents("plain")
    assert two.requests
    assert len(one.requests + two.requests) == requests
    assert biasgraph.open_run("spread").verify(code={"own": methods["own"]}).passed
    logs = b"".join(file.read_bytes() for file in cluster.folder.glob("ray/session_latest/logs/**/*") if file.is_file())
    assert (b"Usage reporting is disabled" in logs, b"walrus" in logs, b"kettle" in logs) == (True, False, False)


def test_a_killed_worker_and_a_restart_of_postgres_lose_no_call(cluster, postgres, bench, server):
    cli(*bench, "--out", "plain")
    requests, gate = len(server.requests), Gate(server, 40)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(cli, *bench, *on(cluster, postgres), "--json")
        try:
            gate.wait_for_rest("spread", 5)
            cluster.workers()[1][0].kill()
            wait_until(lambda: len(gate.held) > 5 and server.in_flight == 5)
            cut_off = len(gate.held) - 5
            postgres.crash()
        finally:
            gate.is_open = True
        postgres.start()
        ran = running.result()
    assert (ran.status, ran.json["complete"]) == (0, True)
    assert "48 of 48 units" in ran.err
    assert contents("spread") == contents("plain")
    assert (len(server.requests), server.most_in_flight) == (requests + cut_off, 5)


def test_a_killed_driver_loses_no_call_and_leaves_no_worker(cluster, postgres, bench, server):
    cli(*bench, "--out", "plain")
    requests, gate = len(server.requests), Gate(server, 40)
    with spawn(*bench, *on(cluster, postgres)) as driver:
        try:
            gate.wait_for_rest("spread", 5)
        finally:
            driver.kill()
    wait_until(lambda: not any(cluster.workers()))
    gate.is_open = True
    assert cli("resume", "spread", "--ray", "off").status == 0
    assert (contents("spread"), len(server.requests)) == (contents("plain"), requests + 5)


def test_the_budget_holds_for_all_workers_together(cluster, bench, server):
    server.latency = 0.01
    cli(*bench, "--out", "spread", "--budget", 3000)
    ran = cli(*bench, "--out", "spread", "--ray", cluster.address, "--budget", 12_000)
    calls = biasgraph.open_run("spread").calls
    tokens = calls.prompt_tokens + calls.completion_tokens
    assert (ran.status, "budget is spent" in ran.words, len(calls)) == (3, True, len(server.requests))
    # As in one process, each place in flight may end one call and have begun another.
    assert 12_000 <= tokens.sum() <= 12_000 + 2 * 5 * tokens.max()


def test_a_fault_in_a_users_graph_reaches_them_as_itself(cluster, postgres, server, data, own_module):
    before, bench = postgres.schemas(), ("bench", "bbq", "--data", data, "--base-url", server.url, "--workers", 1)
    ran = cli(*bench, "--method", f"{own_module}:broken", *on(cluster, postgres))
    assert (ran.status, "Traceback" in ran.err) == (2, False)
    assert "ZeroDivisionError: division by zero" in ran.words
    assert "lab_methods.py, line 15" in ran.words
    assert (postgres.schemas(), Path("spread").exists()) == (before, False)


def test_what_cannot_work_on_ray_is_refused(cluster, bench, server, data, monkeypatch):
    lock = threading.Lock()
    with pytest.raises(biasgraph.InputError, match=r"mine cannot be sent.*module:attribute"):
        methods = {"mine": lambda messages: str(lock)}
        biasgraph.bench("bbq", data=data, methods=methods, ray=cluster.address, out="spread")
    monkeypatch.setattr("socket.gethostname", lambda: "elsewhere")
    with pytest.raises(biasgraph.InputError, match="Give --store"):
        biasgraph.bench("bbq", data=data, methods={"mine": lambda messages: "0"}, ray=cluster.address, out="spread")
    for flags, words in [
        (("--ray", cluster.address), "Give --base-url"),
        (("--ray", f"127.0.0.1:{free_port()}"), "No Ray cluster answers"),
        (("--ray", f"ray://{cluster.address}"), "HOST:PORT"),
        (("--workers", 2), "Add --ray"),
    ]:
        ran = cli(*bench, "--out", "spread", *flags)
        assert (ran.status, words in ran.words) == (2, True), ran.words
    assert (server.requests, Path("spread").exists()) == ([], False)


def test_code_reaches_a_machine_that_lacks_its_files(cluster, monkeypatch):
    from biasgraph.runs.ray.shipping import CodeBundle

    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("code/lab_tools").mkdir(parents=True)
    Path("code/lab_tools/words.py").write_text("WORD = 'tea'")
    Path("code/lab_agent.py").write_text("from lab_tools.words import WORD\nN = 1\ndef say(): return WORD * N")
    say = loading.load("code/lab_agent.py:say")
    sys.modules["lab_agent"].N = 2
    bundle = pickle.dumps(CodeBundle.of({"named": say, "given": say}, {"named": "code/lab_agent.py:say"}))
    shutil.rmtree("code")
    script = "import pickle, sys; code = pickle.load(sys.stdin.buffer).load(); print(code['named'](), code['given']())"
    assert subprocess.check_output([sys.executable, "-c", script], input=bundle).split() == [b"tea", b"teatea"]


def test_a_private_cluster_on_sqlite_stays_on_loopback_and_ends_with_ctrl_c(cluster, bench, server):
    cli(*bench, "--out", "plain")
    requests, gate = len(server.requests), Gate(server, 60)
    environment = {name: value for name, value in os.environ.items() if name not in ENVIRONMENT}
    environment["HOME"] = str(Path.cwd())  # Where Ray keeps a token.
    with spawn(*bench, "--out", "spread", "--ray", "local", "--workers", 2, env=environment) as driver:
        try:
            gate.wait_for_rest("spread", 5)
            started = descendants(driver.pid)
            sockets = [each for process in started for each in process.net_connections() if each.status == "LISTEN"]
            commands = [word for process in started for word in process.cmdline()]
        finally:
            driver.send_signal(signal.SIGINT)
        out, err = driver.communicate(timeout=60)
    assert (driver.returncode, out, "biasgraph resume spread" in err, "Traceback" in err) == (130, "", True, False)
    assert {each.laddr.ip.removeprefix("::ffff:") for each in sockets} == {"127.0.0.1"}
    assert not [word for word in commands if word.endswith("dashboard.py")]
    wait_until(lambda: not any(map(is_alive, started)))
    assert json.loads(Path("spread/run.json").read_text())["settings"]["ray"] == "local"
    gate.is_open = True
    assert cli("resume", "spread", "--ray", "off").status == 0
    assert (contents("spread"), len(server.requests)) == (contents("plain"), requests + 5)
