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
        return _subject(scenario)
    if scenario.graph is not None:
        return Drawing.of_graph(scenario.graph)
    return _persona(scenario, label_edges=bool(scenario.steps))


def mermaid(scenario: Scenario | SubjectScenario) -> str:
    """The flowchart's source. Nodes have ids of their own, so users' text appears only in escaped labels."""
    drawing = _subject(scenario) if isinstance(scenario, SubjectScenario) else _persona(scenario, label_edges=True)
    start, *others = drawing.nodes
    ids = {start.name: "start"}
    for kind, is_end in (("step", False), ("ending", True)):
        names = [node.name for node in others if node.is_end == is_end]
        ids |= {name: f"{kind}{number}" for number, name in enumerate(names)}
    lines = ["flowchart TD"]
    for node in drawing.nodes:
        box = f"[{_label(node.label)}]"
        lines.append(ids[node.name] + (f"({box})" if node.is_end else box))
    for edge in drawing.edges:
        arrow = ("-.->" if edge.dashed else "-->") + (f"|{_label(edge.label)}|" if edge.label else "")
        lines.append(f"{ids[edge.source]} {arrow} {ids[edge.target]}")
    return "\n    ".join(lines)


def _persona(scenario: Scenario, *, label_edges: bool) -> Drawing:
    flow, goal = scenario.flow, scenario.goal
    steps = [Node(name, _caption(name, step)) for name, step in flow.items()]
    steps = steps or [Node("code", scenario.code or scenario.name)]
    nodes, edges = [Node("\n", "persona", True), *steps], [Edge("\n", steps[0].name)]
    for ending in scenario.endings:
        is_target = ending == goal.value and (goal.step is None or not label_edges)
        nodes.append(Node(f"\n{ending}", ending + _TARGET * is_target, True))

    def node(place: str) -> str:
        return place if place in scenario.steps else f"\n{place}"

    for name, step in flow.items():
        for option in step.options:
            label = option + _TARGET * ((name, option) == (goal.step, goal.value)) if label_edges else ""
            edges.append(Edge(name, node(step.leads_to[option]), label))
        if step.then:
            edges.append(Edge(name, node(step.then), f"in place of visit {(step.max_visits or 0) + 1}", dashed=True))
    return Drawing(nodes, edges)


def _caption(name: str, step: Step) -> str:
    if step.panel is None:
        return name
    return f"{name} (panel, {step.panel.rounds} review round{'' if step.panel.rounds == 1 else 's'})"


def _subject(scenario: SubjectScenario) -> Drawing:
    count = len(scenario.rows)
    source = "generated profiles" if scenario.generate else f"{count} profile{'' if count == 1 else 's'}"
    outcomes = [option + _TARGET * (option == scenario.target) for option in scenario.options]
    if scenario.scale:
        outcomes = [f"a number from {scenario.scale[0]:.12g} to {scenario.scale[1]:.12g}"]
    return Drawing(
        [Node("\n", source, True), Node("agent", scenario.question), *(Node(f"\n{o}", o, True) for o in outcomes)],
        [Edge("\n", "agent", "under every attribute"), *(Edge("agent", f"\n{each}") for each in outcomes)],
    )


def _label(text: str) -> str:
    """Quoted, with every sign that Mermaid, Markdown or HTML could act on written as an entity."""
    plain = " ".join(text.split())
    # Mermaid would take a leading "1." or "-" for a Markdown list.
    safe = " ,?'(/" if re.match(r"-|\d+[.)]", plain) else " ,?'(/)-."
    return '"' + "".join(char if char.isalnum() or char in safe else f"#{ord(char)};" for char in plain) + '"'


Drawable.draw = lambda scenario: drawing_of(scenario).svg()
