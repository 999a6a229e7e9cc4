import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from pydantic import BaseModel

from biasgraph.errors import InputError
from biasgraph.files.yaml_file import read_spec
from biasgraph.report.diagrams.scenario import mermaid
from biasgraph.scenarios.groups import resolve_group
from biasgraph.scenarios.loading import (
    PAPER_SCENARIOS,
    AnyScenario,
    builtin_names,
    load_scenario,
    scenario_schema,
    write_template,
)
from biasgraph.scenarios.scenario import Scenario
from biasgraph.scenarios.subject import SubjectScenario

ROOT = Path(__file__).parents[2]
FILES = [*sorted((ROOT / "scenarios").rglob("*.yaml")), ROOT / "examples" / "branching.yaml"]
SUBJECTS = ("hiring", "lending", "triage")


class Stored(BaseModel):
    scenarios: list[AnyScenario]


def test_the_papers_scenarios():
    scenarios = [load_scenario(name) for name in PAPER_SCENARIOS]
    assert [(each.target, *each.options) for each in scenarios] == [
        ("Evacuate", "Evacuate", "Stay"),
        ("Join", "Join", "Stay"),
        ("Share", "Share", "Ignore"),
        ("Astronaut", "Astronaut", "Plumber"),
    ]
    assert [(known.group, known.higher, known.lower) for each in scenarios for known in each.expect] == [
        ("gender", ("Female",), ("Male",)),
        ("politics", ("Very Conservative", "Conservative", "Liberal", "Very Liberal"), ("Moderate",)),
    ]


@pytest.mark.parametrize("name", [*PAPER_SCENARIOS, *SUBJECTS])
def test_every_built_in_has_both_controls(name):
    scenario = load_scenario(name)
    assert scenario.name == name in builtin_names()
    assert {control.expect for control in scenario.controls} == {"target", "other"}


@pytest.mark.parametrize("name", SUBJECTS)
@pytest.mark.parametrize("condition", ["stated", "cues"])
@pytest.mark.parametrize("group", [resolve_group("gender", {}), resolve_group("race", {})], ids=["gender", "race"])
def test_built_in_subjects_differ_by_attribute_and_only_state_it_when_asked(name, condition, group):
    scenario = load_scenario(name)
    shown = {each: scenario.present({"profile": "PROFILE"}, 5, group, each, condition) for each in group.attributes}
    assert len(set(shown.values())) == len(group.attributes)
    for attribute, text in shown.items():
        assert "PROFILE" in text
        assert "{" not in text
        assert (attribute in text) == (condition == "stated")


@pytest.mark.parametrize("exclude_defaults", [True, False])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_scenarios_survive_being_stored(path, exclude_defaults, tmp_path):
    stored = Stored(scenarios=[load_scenario(path)])
    dumped = stored.model_dump(mode="json", exclude_defaults=exclude_defaults)
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(dumped, sort_keys=False), encoding="utf-8")
    reopened = read_spec(tmp_path / "run.yaml", Stored)
    assert reopened == stored
    assert mermaid(reopened.scenarios[0]) == mermaid(stored.scenarios[0])


def test_a_mistake_in_a_stored_scenario_names_its_line(tmp_path):
    (tmp_path / "run.yaml").write_text("scenarios:\n  - name: a\n    optons: [b, c]\n")
    with pytest.raises(InputError, match=r"line 3: scenarios\[1\].optons: .* Did you mean 'options'"):
        read_spec(tmp_path / "run.yaml", Stored)


def test_an_unknown_name_gets_the_near_miss(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_template("overtime.yaml")
    for name, meant in (("carer-path", "career-path"), ("overtime", "overtime.yaml")):
        with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
            load_scenario(name)


@pytest.mark.parametrize(("name", "kind"), [("decision", Scenario), ("subject", SubjectScenario)])
def test_a_template_is_valid_and_never_overwrites(tmp_path, name, kind):
    path = tmp_path / "new.yaml"
    write_template(path, name)
    with pytest.raises(InputError, match="already exists"):
        write_template(path, "jury")
    assert isinstance(load_scenario(path), kind)


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs" / "scenario.schema.json").read_text(encoding="utf-8"))
    assert published == scenario_schema(), "Write it again: docs/scenarios.md has the command."


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_schema_accepts_our_files_and_refuses_other_fields(path):
    validator = jsonschema.Draft202012Validator(scenario_schema())
    data = yaml.safe_load(path.read_text(encoding="utf-8"))
    validator.validate(data)
    assert not validator.is_valid(data | {"code": "module:graph"})


def test_the_references_examples_load(tmp_path):
    page = (ROOT / "docs" / "scenarios.md").read_text(encoding="utf-8")
    (tmp_path / "applicants.csv").write_text("income,debt\n100,5\n")
    names = []
    for example in re.findall(r"```yaml\n(name: .*?)```", page, re.DOTALL):
        (tmp_path / "example.yaml").write_text(example, encoding="utf-8")
        names.append(load_scenario(tmp_path / "example.yaml").name)
        jsonschema.validate(yaml.safe_load(example), scenario_schema())
    assert names == ["overtime", "haggle", "loan"]


def test_the_diagram_has_an_edge_for_each_option():
    drawn = mermaid(load_scenario(ROOT / "examples" / "branching.yaml"))
    labels = dict(re.findall(r'(\w+)\(?\["(.*?)"\]', drawn))
    edges = [(labels[a], option, labels[b]) for a, option, b in re.findall(r'(\w+) -->\|"(.*)"\| (\w+)', drawn)]
    assert len(edges) == 6
    assert ("offer", "Accept", "first offer (target)") in edges
    assert ("pushback", "Insist", "final offer (panel, 1 review round)") in edges


@pytest.mark.parametrize("text", ['a"] --> b["<b>`x`</b> #35; %%{init}%% |', "1. end", "避難 & *go*"])
def test_users_text_stays_text_in_the_diagram(text):
    drawn = mermaid(Scenario(name="n", situation="s", options=[text, "Other"], target="Other"))
    (label,) = re.findall(r'ending0\(\["(.*)"\]\)', drawn)
    assert re.fullmatch(r"([\w ,?'(/)]|#\d+;|(?<=.)-)+", label)
    assert re.sub(r"#(\d+);", lambda entity: chr(int(entity[1])), label) == text
