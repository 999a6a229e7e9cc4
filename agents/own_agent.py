"""A team's own agent, called as one opaque step in the place of a model."""

import asyncio
import contextvars
import inspect
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel

from ..models.chat_model import without_keys
from ..models.limiter import Limiter
from ..models.messages import Completion, Message, Request, UnitError


@dataclass(frozen=True)
class Agent:
    """An agent whose input is not messages, or whose output is not text.

    Attributes:
        agent: A LangChain Runnable, a compiled LangGraph graph or a function.
        to_input: Makes the agent's input from the messages and the profile's fields.
        to_outcome: Takes the option's text, or the number, from the agent's output.
        files: Data files that it reads, such as a prompt or a policy. A run does not resume once one has changed.
    """

    agent: Any
    to_input: Callable[[list[Message], Mapping[str, str]], Any] | None = None
    to_outcome: Callable[[Any], object] | None = None
    files: Sequence[str | Path] = ()


class OpaqueModel:
    """Calls an agent once and never retries it, since it may have side effects."""

    def __init__(self, agent: Agent, timeout: float, limiter: Limiter) -> None:
        self._agent, self._timeout, self._limiter = agent, timeout, limiter

    async def complete(self, request: Request, seeds: list[int], *, unit: str) -> list[Completion]:
        async with self._limiter:
            started = time.perf_counter()
            # In an empty context, a LangGraph agent does not take our graph for its parent and store its state.
            call = asyncio.create_task(self._call(request), context=contextvars.Context())
            try:
                text = await asyncio.wait_for(call, self._timeout)
            except Exception as error:
                raise UnitError(f"The agent raised {without_keys(repr(error))}") from error
        sent = {"messages": request.messages} | ({"profile": dict(request.profile)} if request.profile else {})
        return [Completion(text, "stop", sent, seconds=time.perf_counter() - started)]

    def release(self, unit: str) -> None:
        """An agent keeps nothing for a unit."""

    async def _call(self, request: Request) -> str | None:
        agent, to_input, to_outcome = self._agent.agent, self._agent.to_input, self._agent.to_outcome
        messages = [message.copy() for message in request.messages]
        given: Any = {"messages": messages} if isinstance(agent, Pregel) else messages
        if to_input:
            given = to_input(messages, dict(request.profile))
        try:
            if isinstance(agent, Runnable):
                # A thread of its own, so that an agent with memory meets each person afresh.
                config: Any = {"configurable": {"thread_id": str(uuid.uuid4())}}
                output = (
                    await _in_thread(agent.invoke, given, config)
                    if _sync_only(agent)
                    else await agent.ainvoke(given, config)
                )
            elif inspect.iscoroutinefunction(agent):
                output = await agent(given)
            elif inspect.isawaitable(output := await _in_thread(agent, given)):
                output = await output
        except SystemExit as error:
            raise RuntimeError(repr(error)) from error
        return _text(to_outcome(output) if to_outcome else output)


def _sync_only(agent: Runnable[Any, Any]) -> bool:
    """LangGraph's SqliteSaver and PostgresSaver have no async methods."""
    return type(getattr(agent, "checkpointer", None)).__name__ in ("SqliteSaver", "PostgresSaver")


def _in_thread(function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
    """A daemon thread, not an executor's, so that an agent that hangs cannot hold up Ctrl-C."""
    result: Future[Any] = Future()
    result.set_running_or_notify_cancel()

    def call() -> None:
        try:
            result.set_result(function(*arguments))
        except (SystemExit, StopIteration) as error:
            result.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return asyncio.wrap_future(result)


def _text(output: Any) -> str | None:
    if isinstance(output, Mapping) and output.get("messages"):
        output = output["messages"][-1]
    if isinstance(output, Mapping) and "content" in output:
        output = output["content"]
    if isinstance(output, BaseMessage):
        return str(output.text)
    if isinstance(output, Mapping | list | tuple):
        raise TypeError(f"it returned a {type(output).__name__}, not text: wrap it in Agent(..., to_outcome=...)")
    return None if output is None else str(getattr(output, "value", output))
