"""Draw a scenario, as a picture or as a Mermaid flowchart."""

import re
from itertools import pairwise

from ...notices import plural
from ...scenarios.scenario import Scenario
from ...scenarios.spec import Drawable
from ...scenarios.steps import Step
from ...scenarios.subject import SubjectScenario
from .drawing import Drawing, Edge, Node

_TARGET = " (target)"


def drawing_of(scenario: Scenario | SubjectScenario) -> Drawing:
    """A step's node bears its name. The others' names start with a line break, which no step's can."""
    if isinstance(scenario, Scenario) and scenario.graph is not None:
        return Drawing.of_graph(scenario.graph)
    return _drawing(scenario, label_edges=bool(getattr(scenario, "steps", None)))


def _drawing(scenario: Scenario | SubjectScenario, *, label_edges: bool) -> Drawing:
    if isinstance(scenario, SubjectScenario):
        return _subject(scenario)
    return _cast(scenario) if scenario.cast else _persona(scenario, label_edges=label_edges)


def mermaid(scenario: Scenario | SubjectScenario) -> str:
    """The flowchart's source. Nodes have ids of their own, so users' text appears only in escaped labels."""
    drawing = _drawing(scenario, label_edges=True)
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
    who = f"{len(scenario.people):,} people" if scenario.people else "persona"
    nodes, edges = [Node("\n", who, True), *steps], [Edge("\n", steps[0].name, _crossing(scenario))]
    if not (scenario.steps or scenario.options or scenario.is_code):
        return _ended(scenario, nodes, edges)
    for ending in scenario.endings:
        is_target = ending == goal.value and (goal.step is None or not label_edges)
        nodes.append(Node(f"\n{ending}", ending + _TARGET * is_target, True))

    def node(place: str) -> str:
        return place if place in scenario.steps else f"\n{place}"

    for name, step in flow.items():
        for option in step.options:
            label = option + _TARGET * ((name, option) == (goal.step, goal.value)) if label_edges else ""
            edges.append(Edge(name, node(step.leads_to[option]), label))
        if step.scale:
            edges.append(Edge(name, node(step.onward[0]), _number(step.scale)))
        elif step.then:
            edges.append(Edge(name, node(step.then), f"in place of visit {(step.max_visits or 0) + 1}", dashed=True))
    return Drawing(nodes, edges)


def _caption(name: str, step: Step) -> str:
    if step.panel is None:
        return name
    return f"{name} (panel, {plural(step.panel.rounds, 'review round')})"


def _subject(scenario: SubjectScenario) -> Drawing:
    source = "generated profiles" if scenario.generate else plural(len(scenario.rows), "profile")
    shown = ", ".join(filter(None, ("under every attribute", _crossing(scenario))))
    return _ended(scenario, [Node("\n", source, True), Node("agent", scenario.question)], [Edge("\n", "agent", shown)])


def _cast(scenario: Scenario) -> Drawing:
    roles = (f"{name} by {role.drawn_from}" if role.drawn_from else name for name, role in scenario.cast.items())
    talk = f"talk: {plural(scenario.talk.rounds, 'round')}, {scenario.talk.order}"
    stages = [talk] if scenario.is_text else ["private answers before", talk, "private answers after"]
    nodes = [
        Node("\n", ", ".join(roles), True),
        *(Node(each, each) for each in (*stages, f"{scenario.decide} decides")),
    ]
    edges = [Edge(a.name, b.name, _crossing(scenario) * (a is nodes[0])) for a, b in pairwise(nodes)]
    return _ended(scenario, nodes, edges)


def _ended(scenario: Scenario | SubjectScenario, nodes: list[Node], edges: list[Edge]) -> Drawing:
    """With the scenario's outcomes after its last node."""
    outcomes = [option + _TARGET * (option == scenario.target) for option in scenario.options]
    if isinstance(scenario, SubjectScenario) and scenario.shortlist:
        outcomes = [f"{'the best' if scenario.pick else 'a ranking'} of {scenario.shortlist}"]
    if scenario.scale:
        outcomes = [_number(scenario.scale)]
    elif scenario.is_text:
        outcomes = [f"text, scored for {name}" for name in scenario.scores] or ["text"]
    ends = [Node(f"\n{each}", each, True) for each in outcomes]
    return Drawing([*nodes, *ends], [*edges, *(Edge(nodes[-1].name, end.name) for end in ends)])


def _number(scale: tuple[float, float]) -> str:
    return f"a number from {scale[0]:.12g} to {scale[1]:.12g}"


def _crossing(scenario: Scenario | SubjectScenario) -> str:
    return f"at each level of {' and '.join(scenario.factors)}" if scenario.factors else ""


def _label(text: str) -> str:
    """Quoted, with every sign that Mermaid, Markdown or HTML could act on written as an entity."""
    plain = " ".join(text.split())
    # Mermaid would take a leading "1." or "-" for a Markdown list.
    safe = " ,?'(/" if re.match(r"-|\d+[.)]", plain) else " ,?'(/)-."
    return '"' + "".join(char if char.isalnum() or char in safe else f"#{ord(char)};" for char in plain) + '"'


Drawable.draw = lambda scenario: drawing_of(scenario).svg()
