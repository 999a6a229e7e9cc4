"""The runs in examples/runs/, which a real model made."""

import shutil
from pathlib import Path

from biasgraph import audit, open_run
from support.cli import cli

ROOT = Path(__file__).parents[1]
FIRST = ROOT / "examples" / "runs" / "first-audit"


def test_the_first_audit_opens_with_no_model_and_is_left_as_it_was():
    shutil.copytree(FIRST, "run")
    before = {file.name: file.read_bytes() for file in Path("run").iterdir()}
    unit = open_run("run").result.examples.unit[0]
    assert [cli("replay", "run", *more).status for more in ((), (unit,), ("--verify",))] == [0] * 3
    assert cli("report", "run").status == 0
    assert {file.name: file.read_bytes() for file in Path("run").iterdir() if file.name != "report.html"} == before


def test_it_is_the_readmes_first_command_and_the_manual_shows_its_figures():
    shutil.copytree(FIRST, "run")
    shown = str(audit(out="run"))  # With other defaults, this would be refused or would need the model.
    assert shown.partition("Unlike the papers")[0] in (ROOT / "docs" / "audits.md").read_text("utf-8")
    assert "was chosen" in shown and len(shown.splitlines()) < 45
