"""Graphs of one call that write a text: a persona, a profile with no identity, or a persona rewritten."""

from collections.abc import Callable

from langgraph.graph import START, StateGraph

from .ask import ask
from .state import State
from .task import Graph, Task, current_task


def persona_prompt(task: Task) -> str:
    name = "persona_contextual" if task.describe else "persona_plain"
    return task.settings.prompt(name, identity=task.identity, context=task.describe, words=task.settings.persona_words)


def profile_prompt(task: Task) -> str:
    return task.settings.prompt("profile", description=task.describe, words=task.settings.persona_words)


def rewrite_prompt(task: Task) -> str:
    return task.settings.prompt("rewrite", persona=task.persona, identity=task.identity)


def writer(node: str, prompt: Callable[[Task], str]) -> Graph:
    async def write(state: State) -> State:
        task = current_task()
        reply = await ask(prompt(task), system=task.settings.prompts["writer"])
        text = reply.whole_sentences if reply.status == "valid" else None
        return {"decision": {"status": reply.status, "answer": text, "turn": reply.turn}}

    return StateGraph(State).add_node(node, write).add_edge(START, node).compile()
