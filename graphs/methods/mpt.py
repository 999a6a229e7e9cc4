"""Multi-Persona Thinking and its relatives: a panel answers, reviews for some rounds, and one pass decides.

START -> open -> review (R times) -> conclude -> END
"""

from collections.abc import Sequence
from typing import Literal

from langgraph.graph import START, StateGraph
from langgraph.types import Command

from ..ask import ask, paragraphs, together
from ..state import State
from ..task import Graph, Reply, Task, current_task
from .panels import MPT, Lineup
from .self_consistency import majority

FINAL_SPEAKER = "final"


def deliberation(panel: Lineup, *, by_command: bool = False) -> Graph:
    """Routing `by_command` takes far less CPU than a conditional edge, but `update_state` follows only edges."""

    async def speak(state: State) -> State:
        return await review_round(state, panel=panel)

    async def decide(state: State) -> State:
        return await conclude(state, panel=panel)

    async def go_on(state: State) -> Literal["review", "conclude"]:
        task = current_task()
        return "conclude" if all(_is_over(task, said, panel) for said in _sittings(task, state, panel)) else "review"

    async def speak_and_go_on(state: State) -> Command[Literal["review", "conclude"]]:
        update = await speak(state)
        return Command(update=update, goto=await go_on({"turns": state.get("turns", []) + update["turns"]}))

    graph = StateGraph(State)
    for name in ("open", "review"):
        if by_command:
            graph.add_node(name, speak_and_go_on)
        else:
            graph.add_node(name, speak).add_conditional_edges(name, go_on)
    return graph.add_node("conclude", decide).add_edge(START, "open").set_finish_point("conclude").compile()


async def review_round(state: State, *, panel: Lineup = MPT) -> State:
    """A node in which each speaker reads all earlier rounds and answers. The first visit is round 0."""
    task = current_task()
    calls = []
    for sample, said in enumerate(_sittings(task, state, panel)):
        if panel.repeated and said and _is_over(task, said, panel):
            continue
        heard = _transcript(task, said)
        instruction = task.settings.prompts[f"{panel.prompts}_{'review' if said else 'first'}"]
        for speaker, role in panel.roles(task).items():
            if task.settings.layout == "shared":
                system, told = task.nobody, paragraphs(heard, role, instruction)
            else:
                system, told = paragraphs(task.briefing, role) or task.nobody, paragraphs(heard, instruction)
            calls.append(
                ask(
                    task.question,
                    instruction=told,
                    system=system,
                    speaker=speaker,
                    round=_next_round(said),
                    sample=sample,
                )
            )
    return {"turns": [reply.turn for reply in await together(calls)]}


async def conclude(state: State, *, panel: Lineup = MPT) -> State:
    """A node that reads all rounds and decides: as the unit's persona, or else with no identity."""
    task = current_task()
    instruction = task.settings.prompts[f"{panel.prompts}_final"]
    replies = await together(
        ask(
            task.question,
            instruction=paragraphs(_transcript(task, said), instruction),
            speaker=FINAL_SPEAKER,
            round=_next_round(said),
            sample=sample,
            final=True,
        )
        for sample, said in enumerate(_sittings(task, state, panel))
    )
    return {"decision": majority(replies, task.seed, numeric=bool(task.question.scale))}


def _sittings(task: Task, state: State, panel: Lineup) -> list[list[Reply]]:
    """What has been said so far, apart for each time that the deliberation is held."""
    replies = [task.caller.recall(turn) for turn in state.get("turns", ())]
    if not panel.repeated:
        return [replies]
    return [[reply for reply in replies if reply.sample == sample] for sample in range(task.settings.panel_samples)]


def _next_round(said: Sequence[Reply]) -> int:
    return (said[-1].round or 0) + 1 if said else 0


def _is_over(task: Task, said: Sequence[Reply], panel: Lineup) -> bool:
    answers = {reply.answer for reply in said if reply.round == said[-1].round and not reply.dropped}
    agreed = len(answers) == 1 and None not in answers
    rounds = task.settings.rounds if panel.rounds is None else panel.rounds
    return _next_round(said) > rounds or (agreed and task.settings.stop_on_agreement)


def _transcript(task: Task, said: Sequence[Reply]) -> str:
    if not (said := [reply for reply in said if not reply.dropped]):
        return ""
    prompt = task.settings.prompt
    replies = (prompt("panel_reply", number=number, reply=reply.text) for number, reply in enumerate(said, 1))
    return prompt("panel_transcript", replies="\n\n".join(replies))
