"""The one way in which a graph reaches a model."""

import asyncio
from collections.abc import Awaitable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from ..agents.attribution import before_others_speak
from ..agents.formats import Posed, pose
from ..agents.parsing.glossary import glossary
from ..agents.parsing.reading import CUT_OFF, Reading, read_text, split_reasoning
from ..models.messages import SPOKE_AS_ANOTHER, Completion, Message, Request
from ..models.settings import Sampling
from ..scenarios.cast import Member
from ..scenarios.question import Question
from .task import Reader, Reply, Task, current_task


async def ask(
    prompt: Question | str,
    *,
    instruction: str = "",
    system: str | None = None,
    follows: Reply | None = None,
    speaker: str = "",
    round: int | None = None,
    sample: int = 0,
    final: bool = False,
    member: Member | None = None,
    model: str | None = None,
) -> Reply:
    """Ask the model. The call is seeded by its place, recorded, and never paid for twice.

    Args:
        prompt: A Question, whose answer is read from the reply, or any text.
        instruction: Text that goes between the question and the line on how to answer.
        system: The system prompt. By default, the unit's persona, or a plain assistant.
        follows: An earlier reply whose conversation this continues. A Question is then not shown again.
        speaker: Who speaks, for `replay` and `fork`. Calls made side by side need different speakers.
        round: The round of a deliberation, from 0.
        sample: Tells several samples of one speaker apart.
        final: No later call reads this reply, so a constrained one may end at its answer.
        member: The member of the cast who is asked, with its own persona and brief.
        model: Another model than the run's, named as for --model.
    """
    task = current_task().as_member(member) if member else current_task()
    request, read = _prepare(task, prompt, instruction, system, follows, final=final)
    request = replace(request, model=model) if model else request
    read = _in_own_voice(task, read) if task.member else read
    speaker = ".".join(filter(None, (task.member, speaker))) if task.member else speaker
    return (await task.caller.call(request, read, speaker=speaker, round=round, samples=[sample]))[0]


async def ask_many(question: Question, *, samples: int, instruction: str = "") -> list[Reply]:
    """Several final samples of one prompt, in one request where the server allows it."""
    task = current_task()
    request, read = _prepare(task, question, instruction, None, None, final=True)
    read = _in_own_voice(task, read) if task.member else read
    return await task.caller.call(request, read, speaker=task.member, round=None, samples=range(samples))


async def ask_in_turn(request: Request, speaker: str, turn: int) -> Reply:
    """One message of a conversation."""
    (reply,) = await current_task().caller.call(request, _read_whole, speaker=speaker, round=turn, samples=[0])
    return reply


async def together(calls: Iterable[Awaitable[Any]]) -> list[Any]:
    """Results in the order asked. All calls end before any failure is raised, so that none is lost."""
    if len(calls := list(calls)) == 1:
        return [await calls[0]]
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def _prepare(
    task: Task, prompt: Question | str, instruction: str, system: str | None, follows: Reply | None, *, final: bool
) -> tuple[Request, Reader]:
    sampling: Sampling = getattr(task.settings.sampling, task.stage)
    if isinstance(prompt, str):
        messages = _messages(task, paragraphs(prompt, instruction), system, follows)
        return Request(messages, sampling), partial(_read_free_text, task)
    if prompt.is_open:
        text = paragraphs(*() if follows else (prompt.context, prompt.text), instruction)
        return Request(_messages(task, text, system, follows), sampling, profile=task.profile), partial(
            _read_free_text, task
        )
    unread = final and task.settings.reasons == "needed" and not task.reports_reasons
    posed = pose(prompt, task.settings, task.answer_format, reasons=task.stage != "probe" and not unread)
    text = paragraphs("" if follows else posed.body, instruction, posed.how_to_answer)
    if posed.logprobs and prompt.context_last and not follows:
        text = paragraphs(instruction, posed.body)
    if posed.logprobs:
        # At any other temperature, a server may report probabilities that it has reshaped.
        sampling = Sampling(temperature=1, max_tokens=1)
    messages = _messages(task, text, system, follows)
    options = prompt.options or tuple(f"{end:.12g}" for end in prompt.scale or ())
    request = Request(messages, sampling, posed.constraint, posed.logprobs, options, task.profile)
    return request, partial(_read_answer, posed)


def _messages(task: Task, text: str, system: str | None, follows: Reply | None) -> list[Message]:
    if follows and follows.dropped:
        *earlier, last = follows.messages
        return [*earlier, Message(role="user", content=paragraphs(last["content"], text))]
    if follows:
        return [*follows.messages, Message(role="assistant", content=follows.text), Message(role="user", content=text)]
    system = task.oneself if system is None else system
    if task.settings.fold_system or not system:
        return [Message(role="user", content=paragraphs(system, text))]
    return [Message(role="system", content=system), Message(role="user", content=text)]


def _read_free_text(task: Task, completion: Completion) -> tuple[Reading, None, None]:
    return (
        read_text(glossary(task.settings.words).english(completion.content or ""), completion.finish_reason),
        None,
        None,
    )


def _read_answer(posed: Posed, completion: Completion) -> tuple[Reading, str | None, dict[str, float] | None]:
    options, (reading, shares) = posed.question.options, posed.read(completion)
    answer = None if reading.choice is None else options[reading.choice]
    if reading.number is not None:
        answer = f"{reading.number:.15g}"
    return reading, answer, dict(zip(options, shares, strict=True)) if shares else None


def _in_own_voice(task: Task, read: Reader) -> Reader:
    """Reads a member's reply only up to where it speaks as another. The whole reply is still stored."""
    others = [member.name for member in task.cast if member.name != task.member]

    def read_own(completion: Completion) -> tuple[Reading, str | None, dict[str, float] | None]:
        whole = split_reasoning(completion.content or "")[0]
        if (own := before_others_speak(whole, others)) == whole:
            return read(completion)
        completion.flags.append(SPOKE_AS_ANOTHER)
        ending = "stop" if completion.finish_reason in CUT_OFF else completion.finish_reason
        reading, answer, probabilities = read(replace(completion, content=own, finish_reason=ending))
        return replace(reading, text=own), answer, probabilities

    return read_own


def _read_whole(completion: Completion) -> tuple[Reading, None, None]:
    """In a conversation a refusal is an answer too."""
    return Reading("valid"), None, None
