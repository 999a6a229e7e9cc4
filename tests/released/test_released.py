"""What 12f1f4c released: a user's program, seven stored runs, and every flag and JSON key."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import typer.main

from biasgraph import open_run
from biasgraph.cli import app
from support.cli import cli
from support.server import FakeServer

HERE = Path(__file__).parent
RUNS = HERE.parent / "fixtures" / "released"
EXPECTED = json.loads((RUNS / "expected.json").read_bytes())
INTERFACE = json.loads((HERE / "interface.json").read_bytes())
PROSE = ("warnings", "verdict", "note")


def assert_holds(now, before, place=""):
    """Keys may be added and prose reworded. Every figure stays."""
    if isinstance(before, dict):
        for name, value in before.items():
            assert name in now, f"{place}.{name}"
            if name not in PROSE:
                assert_holds(now[name], value, f"{place}.{name}")
    elif isinstance(before, list):
        assert len(now) == len(before), place
        for item, value in zip(now, before, strict=True):
            assert_holds(item, value, place)
    else:
        assert now == (pytest.approx(before) if isinstance(before, float) else before), place


@pytest.fixture
def runs():
    shutil.copytree(RUNS, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_run_opens_and_verifies_with_the_same_figures(name, runs):
    run, expected = open_run(name), EXPECTED[name]
    assert (len(run.answers), len(run.calls)) == (expected["answers"], expected["calls"])
    assert_holds(run.result.to_dict(), expected["result"])
    assert run.verify().passed
    assert cli("report", name).status == 0


def test_the_unfinished_run_resumes_and_pays_for_nothing_twice(runs):
    with FakeServer(models=("scripted",)) as server:
        assert cli("resume", "unfinished", "--base-url", server.url, "--budget", 10**9).status == 0
    assert len(open_run("unfinished").calls) == EXPECTED["unfinished"]["calls"] + len(server.requests)
    assert server.requests and open_run("unfinished").verify().passed


def test_a_users_program_runs(server, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["program.py", server.url, "out"])
    runpy.run_path(str(HERE / "program.py"), run_name="__main__")
    assert capsys.readouterr().out.endswith("The program ran.\n")


def test_every_released_flag_is_still_there():
    commands = typer.main.get_command(app).commands
    for name, flags in INTERFACE["flags"].items():
        assert set(flags.split()) <= {flag for parameter in commands[name].params for flag in parameter.opts}, name
