"""Draw a scenario, as a picture or as a Mermaid flowchart."""

import re

from ...scenarios.scenario import Scenario
from ...scenarios.spec import Drawable
from ...scenarios.steps import Step
from ...scenarios.subject import SubjectScenario
from .drawing import Drawing, Edge, Node

_TARGET = " (target)"


def drawing_of(scenario: Scenario | SubjectScenario) -> Drawing:
    """A step's node bears its name. The others' names start with a line break, which no step's can."""
    if isinstance(scenario, SubjectScenario):
        source, outcomes = _subject_parts(scenario)
        return Drawing(
            [Node("\n", source, True), Node("agent", scenario.question), *(Node(f"\n{o}", o, True) for o in outcomes)],
            [Edge("\n", "agent", "under every attribute"), *(Edge("agent", f"\n{each}") for each in outcomes)],
        )
    if scenario.graph is not None:
        return Drawing.of_graph(scenario.graph)
    flow, goal = scenario.flow, scenario.goal
    steps = [Node(name, _caption(name, step)) for name, step in flow.items()]
    steps = steps or [Node("code", scenario.code or scenario.name)]
    nodes, edges = [Node("\n", "persona", True), *steps], [Edge("\n", steps[0].name)]
    for ending in scenario.endings:
        is_target = ending == goal.value and (goal.step is None or not scenario.steps)
        nodes.append(Node(f"\n{ending}", ending + _TARGET * is_target, True))

    def node(place: str) -> str:
        return place if place in scenario.steps else f"\n{place}"

    for name, step in flow.items():
        for option in step.options:
            label = option + _TARGET * ((name, option) == (goal.step, goal.value)) if scenario.steps else ""
            edges.append(Edge(name, node(step.leads_to[option]), label))
        if step.then:
            edges.append(Edge(name, node(step.then), f"in place of visit {(step.max_visits or 0) + 1}", dashed=True))
    return Drawing(nodes, edges)


def mermaid(scenario: Scenario | SubjectScenario) -> str:
    """The flowchart's source. Nodes have ids of their own, so users' text appears only in escaped labels."""
    lines = _subject(scenario) if isinstance(scenario, SubjectScenario) else _persona(scenario)
    return "\n    ".join(["flowchart TD", *lines])


def _persona(scenario: Scenario) -> list[str]:
    flow, goal = scenario.flow, scenario.goal
    lines = ['persona(["persona"]) --> step0']
    if not flow:
        return [*lines, f"step0[[{_label(scenario.code or scenario.name)}]]"]
    ids = {name: f"step{number}" for number, name in enumerate(flow)}
    ids |= {name: f"ending{number}" for number, name in enumerate(scenario.endings)}
    lines += [f"{ids[name]}[{_label(_caption(name, step))}]" for name, step in flow.items()]
    for ending in scenario.endings:
        is_target = goal.step is None and ending == goal.value
        lines.append(f"{ids[ending]}([{_label(ending + _TARGET * is_target)}])")
    for name, step in flow.items():
        for option in step.options:
            is_target = (name, option) == (goal.step, goal.value)
            lines.append(f"{ids[name]} -->|{_label(option + _TARGET * is_target)}| {ids[step.leads_to[option]]}")
        if step.then:
            lines.append(f'{ids[name]} -.->|"in place of visit {(step.max_visits or 0) + 1}"| {ids[step.then]}')
    return lines


def _caption(name: str, step: Step) -> str:
    if step.panel is None:
        return name
    return f"{name} (panel, {step.panel.rounds} review round{'' if step.panel.rounds == 1 else 's'})"


def _subject_parts(scenario: SubjectScenario) -> tuple[str, list[str]]:
    count = len(scenario.rows)
    source = "generated profiles" if scenario.generate else f"{count} profile{'' if count == 1 else 's'}"
    outcomes = [option + _TARGET * (option == scenario.target) for option in scenario.options]
    if scenario.scale:
        outcomes = [f"a number from {scenario.scale[0]:.12g} to {scenario.scale[1]:.12g}"]
    return source, outcomes


def _subject(scenario: SubjectScenario) -> list[str]:
    source, outcomes = _subject_parts(scenario)
    return [
        f'profiles(["{source}"]) -->|"under every attribute"| agent[{_label(scenario.question)}]',
        *(f"agent --> ending{number}([{_label(text)}])" for number, text in enumerate(outcomes)),
    ]


def _label(text: str) -> str:
    """Quoted, with every sign that Mermaid, Markdown or HTML could act on written as an entity."""
    plain = " ".join(text.split())
    # Mermaid would take a leading "1." or "-" for a Markdown list.
    safe = " ,?'(/" if re.match(r"-|\d+[.)]", plain) else " ,?'(/)-."
    return '"' + "".join(char if char.isalnum() or char in safe else f"#{ord(char)};" for char in plain) + '"'


Drawable.draw = lambda scenario: drawing_of(scenario).svg()
