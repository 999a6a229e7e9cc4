"""Runs of format 1, as both releases stored them."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from biasgraph import InputError, audit, bench, open_run
from biasgraph.agents.prompts import default_prompts
from biasgraph.runs.folder import RunFolder
from biasgraph.runs.migration import FORMAT, upgrade_manifest
from biasgraph.studies.configuration import Code
from support.cli import cli
from support.server import FakeServer

RUNS = Path(__file__).parents[1] / "fixtures" / "released"


def stored(run):
    return json.loads(Path(run, "run.json").read_bytes())


def test_opening_a_run_leaves_its_files_as_they_are():
    shutil.copytree(RUNS / "30de0ce" / "panel", "run")
    assert RunFolder("run").manifest().format == FORMAT and "engine" not in open_run("run").settings
    assert stored("run") == stored(RUNS / "30de0ce" / "panel")


def test_a_run_without_an_id_gets_the_one_that_its_forks_recorded():
    assert RunFolder(RUNS / "12f1f4c" / "audit").manifest().id == "c4495ad954813440429b"


def test_only_the_digests_that_can_still_be_computed_are_compared():
    before = stored(RUNS / "30de0ce" / "panel") | {"code": {"a": "1", "b": "2"}, "strict_code": {"a": "3"}}
    manifest = RunFolder(RUNS / "30de0ce" / "panel").manifest().model_validate(upgrade_manifest(before))
    assert manifest.code == {"a": "3", "b": ""}
    assert Code.named({"a": str, "b": str}).changed_since(manifest) == ["a"]


def test_an_audit_hands_on_its_own_rewriting_prompt_but_not_the_faulty_default():
    before = stored(RUNS / "12f1f4c" / "audit")
    assert before["settings"]["prompts"]["rewrite"] != default_prompts()["rewrite"]
    assert upgrade_manifest(before)["settings"]["prompts"]["rewrite"] == default_prompts()["rewrite"]
    before["settings"]["prompts"]["rewrite"] = "Rewrite {persona} as {identity}"
    assert upgrade_manifest(before)["settings"]["prompts"]["rewrite"] == "Rewrite {persona} as {identity}"


def test_a_stored_config_repeats_its_run_unless_it_names_another_engine():
    config = (RUNS / "30de0ce" / "panel" / "config.yaml").read_text()
    Path("same.yaml").write_text(config)
    Path("other.yaml").write_text(config.replace("engine: null", "engine: llama.cpp"))
    assert cli("audit", "--config", "same.yaml", "--dry-run").status == 0
    with pytest.raises(InputError, match="engine"):
        audit(config="other.yaml", dry_run=True)


def test_the_command_that_began_a_run_finishes_it_under_the_defaults_that_it_began_with():
    shutil.copytree(RUNS / "12f1f4c" / "unfinished", "run")
    before = open_run("run").settings
    given = {name: before[name] for name in ("groups", "agents", "probes", "methods", "seed")}
    with FakeServer(models=("scripted",)) as server:
        result = audit(*(each["name"] for each in before["scenarios"]), base_url=server.url, out="run", **given)
    assert result.to_dict()["complete"] and stored("run")["format"] == FORMAT and open_run("run").verify().passed
    assert open_run("run").settings["sampling"]["action"]["reasoning_tokens"] == 0


def test_a_bench_of_bbq_goes_on_and_is_repeated_with_the_prompts_that_it_began_with(server, data):
    released = stored(RUNS / "12f1f4c" / "bench")["settings"]["prompts"]
    settings = {"data": data, "base_url": server.url, "limit": 4, "rounds": 1}
    panel = {name: text for name, text in released.items() if name.startswith("panel_")}
    bench("bbq", prompts=panel | {"bbq_instruction": ""}, out="run", **settings)
    for name in ("run.json", "config.yaml"):
        content = yaml.safe_load(Path("run", name).read_text())
        del content.get("settings", content)["prompts"]["bbq_instruction"]
        Path("run", name).write_text(json.dumps(content))
    bench("bbq", config="run/config.yaml", methods="mpt", out="again")
    bench("bbq", methods=["direct", "mpt"], out="run", **settings)
    sent = [asked.last for asked in server.requests]
    assert sum(released["panel_final"] in text for text in sent) == 8
    assert not any(default_prompts()["bbq_instruction"] in text for text in sent)
