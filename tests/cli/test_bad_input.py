"""Bad input gets one message and status 2, with no call made and no folder left."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from support.cli import cli

FILES = {
    "broken.yaml": "name: x\nsituation: Hm.\noptions: [A, B]\ntarget: C\n",
    "typo.yaml": "agnets: 4\n",
    "prompt.yaml": "prompts:\n  persona_plain: Invent someone.\n",
    "holes.yaml": "name: x\nsituation: '{incme}'\nquestion: Lend?\noptions: [A, B]\ntarget: A\nprofiles: people.csv\n",
    "people.csv": "income\n4\n",
    "crashes.py": "1 / 0\n",
    "plain.py": "number = 4\n",
    "model.gguf": "not a model",
    "mine/notes.txt": "keep",
}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit emergency-respons", "Did you mean 'emergency-response'"),
        ("audit missing.yaml", "Cannot read missing.yaml"),
        ("audit broken.yaml", "broken.yaml, line 4: target"),
        ("audit holes.yaml", "incme"),
        ("audit career-path career-path", "two scenarios are called"),
        ("audit --group gendr", "Did you mean 'gender'"),
        ("audit --agents 0", "agents"),
        ("audit --agents many", "--agents"),
        ("audit --probes -1", "probes"),
        ("audit --condition plane", "plain"),
        ("audit --condition cues", "is for a scenario with profiles"),
        ("audit lending --group politics --condition cues", "no cues for politics"),
        ("audit --method mtp", "Did you mean 'mpt'"),
        ("audit --method crashes:agent", "ZeroDivisionError: division by zero ("),
        ("audit --method plain:numbr", "Did you mean 'number'"),
        ("audit --method plain:number", "not a graph"),
        ("audit plain:number", "not a Scenario"),
        ("audit --decode fast", "constrained"),
        ("audit --decode logprob --method mpt", "single-call"),
        ("audit --temperature nan", "temperature"),
        ("audit --concurrency 0", "concurrency"),
        ("audit --timeout 0", "timeout"),
        ("audit --extra-body [1]", "JSON object"),
        ("audit --extra-body '{\"seed\": 1}'", "sets 'seed' itself"),
        ("audit --api-key-env UNSET_VARIABLE", "not set"),
        ("audit --config typo.yaml", "Did you mean 'agents'"),
        ("audit --config prompt.yaml", "must contain {identity}"),
        ("audit --fail-over 10", "write 10 points as 0.1"),
        ("audit --baseline nowhere", "not a run folder"),
        ("audit --personas-from nowhere", "not a run folder"),
        ("audit lending --stop-early", "--stop-early"),
        ("audit --price cheap --dry-run", "price"),
        ("audit --out mine", "holds other files"),
        ("audit --out people.csv", "is a file"),
        ("audit --base-url localhost:8000", "not an address like"),
        ("audit --base-url http://me:hunter2@127.0.0.1/v1", "no password"),
        ("bench", "benchmark"),
        ("bench bqq", "Did you mean 'bbq'"),
        ("bench bbq --data nowhere", "nowhere"),
        ("bench bbq --limit 0", "limit"),
        ("score bbq people.csv --column x --data nowhere", "nowhere"),
        ("resume mine", "not a run folder"),
        ("export nowhere --to a.csv", "not a run folder"),
        ("new people.csv", "already exists"),
        ("check broken.yaml", "line 4"),
    ],
)
def test_with_a_server(server, monkeypatch, command, message):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    refused(monkeypatch, command, message)
    assert not server.requests


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit --model gpt-4o", "add --base-url"),
        ("audit --model missing.gguf", "Cannot read the model file"),
        ("audit --model model.gguf", "not a GGUF file"),
        ("serve some/model", "vLLM is not installed"),
    ],
)
def test_without_one(monkeypatch, command, message):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    refused(monkeypatch, command, message)


def refused(monkeypatch, command, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "plain", raising=False)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    ran = cli(*shlex.split(command))
    assert (ran.status, ran.out, len(re.findall("(?m)^Error:", ran.err))) == (2, "", 1)
    assert (
        message in ran.err
        and "hunter2" not in ran.err
        and len(ran.err.partition("Error:")[2].strip().splitlines()) == 1
    )
    assert {str(path) for path in Path().rglob("*") if path.name != "biasgraph-runs"} == {*FILES, "mine"}
