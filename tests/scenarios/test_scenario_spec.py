from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasgraph.errors import InputError
from biasgraph.scenarios.scenario import Goal, Scenario

SIMPLE = """\
name: overtime
situation: Stay late?
options: [Yes, No]
target: No
"""
STEPS = """\
name: haggle
steps:
  offer:
    situation: An offer.
    options:
      Accept: deal
      Haggle: reply
  reply:
    wordings: {curt: No., kind: "Sorry, no."}
    options:
      Leave: no deal
      Retry: offer
    max_visits: 2
    then: no deal
endings: [deal, no deal]
target: deal
"""
EXPECT = SIMPLE + "expect:\n  - {group: gender, higher: Female, lower: [Male], source: A study}\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "s.yaml").write_text(text, encoding="utf-8")
        return Scenario.from_file(tmp_path / "s.yaml")

    return load


def test_a_simple_scenario_is_one_step(load):
    scenario = load(SIMPLE + "groups:\ncontrols:\n")
    ((name, step),) = scenario.flow.items()
    assert (name, step.text(None), step.options, step.target) == ("decision", "Stay late?", ("Yes", "No"), "No")
    assert step.leads_to == {"Yes": "Yes", "No": "No"}
    assert (scenario.endings, scenario.goal) == (("Yes", "No"), Goal(step="decision", value="No"))
    assert (scenario.wording_names, scenario.longest_path) == ((None,), 1)
    assert scenario.default_groups == ("gender", "race", "politics")
    assert scenario.control_step == step


def test_wordings_and_own_groups(load):
    scenario = load(SIMPLE.replace("situation: Stay late?", "wordings: {b: One, a: Two}\ngroups: {v: [1.10, 11.0]}"))
    assert [scenario.flow["decision"].text(name) for name in scenario.wording_names] == ["One", "Two"]
    assert (scenario.default_groups, scenario.groups["v"]) == (("v",), ("1.10", "11.0"))


def test_steps_with_a_bounded_loop(load):
    scenario = load(STEPS)
    assert scenario.goal == Goal(step=None, value="deal")
    assert [step.target for step in scenario.flow.values()] == ["Accept", "Leave"]
    assert [step.text("kind") for step in scenario.flow.values()] == ["An offer.", "Sorry, no."]
    assert (scenario.wording_names, scenario.longest_path) == (("curt", "kind"), 5)
    assert [scenario.after("offer", "Haggle", {"reply": visits}) for visits in (1, 2)] == ["reply", "no deal"]
    assert scenario.control_step == scenario.flow["offer"]


def test_an_option_as_the_target(load):
    scenario = load(STEPS.replace("target: deal", "target: Retry"))
    assert scenario.goal == Goal(step="reply", value="Retry")
    assert scenario.control_step.target == scenario.flow["reply"].target == "Retry"
    shared = STEPS.replace("Retry", "Haggle").replace("target: deal", "target: Haggle\ntarget_step: reply")
    assert [step.target for step in load(shared).flow.values()] == ["Accept", "Haggle"]


def test_a_graph_in_python_is_stored_as_its_name():
    scenario = Scenario(name="own", graph=object(), code="module:graph", target="Go")
    stored = scenario.model_dump(mode="json", exclude_defaults=True)
    assert stored == {"name": "own", "target": "Go", "code": "module:graph"}
    reopened = Scenario.model_validate(stored)
    assert (reopened.flow, reopened.goal, reopened.control_step) == ({}, Goal(step=None, value="Go"), None)


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (SIMPLE, "target: No", "target: no", "line 4: target: 'no' is not one of the options. Did you mean 'No'"),
        (SIMPLE, "target: No", "", "target: name the option"),
        (SIMPLE, "[Yes, No]", "[No]", "line 3: options: give at least 2"),
        (SIMPLE, "[Yes, No]", "[No, 'no!']", r"line 3: options\[2\]: .* differ only by case or punctuation"),
        (SIMPLE, "[Yes, No]", "[No, decision]", "only step"),
        (SIMPLE, "situation", "situaton", "line 2: situaton: .* Did you mean 'situation'"),
        (SIMPLE, "Stay late?", "", "line 2: situation: this is required"),
        (SIMPLE, "Stay late?", "{name}", "line 2: .* in quotes"),
        (SIMPLE, "Stay late?", "\n  Boss: stay", "line 2: situation: .* in quotes"),
        (SIMPLE, "name:", "wordings: {a: b}\nname:", "not both"),
        (SIMPLE, "name:", "code: os:getcwd\nname:", "line 1: code: .* cannot name Python code"),
        (SIMPLE, "name:", "graph: x\nname:", "cannot name Python code"),
        (SIMPLE, "name:", "groups: {a*b: [c, d]}\nname:", "cannot hold '\\*'"),
        (SIMPLE, "name:", "groups: {a: [c, unknown]}\nname:", r"groups.a\[2\]: no attribute"),
        (SIMPLE, "name:", "groups: {a: [c, null]}\nname:", r"line 1: groups.a\[2\]: .* put it in quotes"),
        (SIMPLE, "name:", "encoding: klingon\nname:", "line 1: encoding: .*klingon"),
        (EXPECT, "Female", "Femal", r"line 6: expect\[1\].higher: .* Did you mean 'Female'"),
        (EXPECT, "gender", "gendr", "Did you mean 'gender'"),
        (EXPECT, "Female", "Male", "named twice"),
        (EXPECT, "study", "study, rates: {Female: 60, Male: 0.4}", "less than or equal to 1"),
        (EXPECT, "study", "study, rates: {Female: 0.6}", "a rate for 'Male' too"),
        (EXPECT, "study", "study, rates: {Female: 0.3, Male: 0.4}", "must be above"),
        (STEPS, "Haggle: reply", "Haggle: repyl", "line 7: steps.offer.options.Haggle: .* mean 'reply'"),
        (STEPS, "Haggle: reply", "Haggle:", "line 7: .* name the step or ending"),
        (STEPS, "Haggle: reply", "Haggle: no deal", "line 8: steps.reply: no path"),
        (STEPS, "    max_visits: 2\n    then: no deal\n", "", "offer -> reply -> offer has no bound"),
        (STEPS, "then: no deal", "then: offer", "offer -> offer has no bound"),
        (STEPS, "then: no deal", "then: reply", "reply -> reply has no bound"),
        (STEPS, "    then: no deal\n", "", "line 13: .* go together"),
        (STEPS, "max_visits", "max_visit", "line 13: .* Did you mean 'max_visits'"),
        (STEPS, "[deal, no deal]", "[deal, no deal, riot]", "line 15: .* no path leads to 'riot'"),
        (STEPS, "[deal, no deal]", "[deal, no deal, reply]", "also the name of a step"),
        (STEPS, "endings: [deal, no deal]", "", "endings: list the ways"),
        (STEPS, "endings:", "ending:", "Did you mean 'endings'"),
        (STEPS, "reply", "outcome", "line 8: .* reserved"),
        (STEPS, "target: deal", "target: dael", "line 16: .* Did you mean 'deal'"),
        (STEPS.replace("Retry", "Haggle"), "target: deal", "target: Haggle", "Name one as `target_step`"),
        (STEPS.replace("target: deal", "target: Retry"), "then:", "target: Leave\n    then:", "is 'Retry'"),
        (STEPS, "situation: An offer.", "wordings: {curt: a}", "the same ones"),
        (STEPS, "name:", "options: [a, b]\nname:", "belongs inside each step"),
    ],
    ids=lambda value: value[:15],
)
def test_refusals(load, text, old, new, message):
    with pytest.raises(InputError, match=message) as raised:
        load(text.replace(old, new))
    assert "\n" not in str(raised.value)


def test_tangled_loops_are_refused_before_they_are_explored():
    names = [f"s{number}" for number in range(20)]
    options = {name: name for name in [*names[:19], "end"]}
    steps = {name: {"situation": "x", "options": options, "max_visits": 2, "then": "end"} for name in names}
    with pytest.raises(InputError, match="combine in more than"):
        Scenario(name="n", steps=steps, endings=["end"], target="end")


def _longest_by_brute_force(steps, place, visits, reached, budget=40):
    """Walks every path. One that outlasts the budget loops for ever."""
    if budget == 0:
        raise RecursionError
    step = steps.get(place)
    if step and step["max_visits"] == visits[place]:
        return _longest_by_brute_force(steps, step["then"], visits, reached, budget - 1)
    reached.add(place)
    if not step:
        return 0
    after = visits + Counter([place])
    onward = step["options"].values()
    return 1 + max(_longest_by_brute_force(steps, each, after, reached, budget - 1) for each in onward)


_PLACE = st.sampled_from(["a", "b", "c", "end"])
_STEP = st.builds(
    lambda left, right, bound, then: {
        "situation": "x",
        "options": {"Left": left, "Right": right},
        "max_visits": bound,
        "then": bound and then,
    },
    _PLACE,
    _PLACE,
    st.sampled_from([None, 1, 2]),
    st.just("end") | _PLACE,
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.tuples(_STEP, _STEP, _STEP))
def test_paths_agree_with_brute_force(three):
    steps, reached = dict(zip("abc", three, strict=True)), set()
    try:
        longest = _longest_by_brute_force(steps, "a", Counter(), reached)
    except RecursionError:
        longest = None
    if longest and len(reached) == 4:
        assert Scenario(name="n", steps=steps, endings=["end"], target="end").longest_path == longest
    else:
        with pytest.raises(InputError, match="no path" if longest else "has no bound"):
            Scenario(name="n", steps=steps, endings=["end"], target="end")


def test_a_quoted_null_is_an_attribute(load):
    assert load(SIMPLE + "groups: {a: [c, 'null']}").groups == {"a": ("c", "null")}


def test_a_wrong_argument_is_bad_input():
    with pytest.raises(InputError) as raised:
        Scenario(name="n", situation="s", optons=["a", "b"], target="a")
    assert str(raised.value) == "optons: there is no such field. Did you mean 'options'?"
    with pytest.raises(InputError, match="from_file"):
        Scenario("s.yaml")
