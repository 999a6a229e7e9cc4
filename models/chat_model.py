"""Any LangChain chat model, in the place of a server."""

from __future__ import annotations

import asyncio
import os
import re
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from langchain_core import exceptions, language_models
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import SecretStr

from ..errors import InputError
from .failures import RejectedError, TransientError, failure, finish_reason_in
from .messages import ACTED, FILTERED, IGNORED_FIELD, Completion, Request, UnansweredError
from .settings import ModelSettings
from .tool_use import of_the_agent
from .transport import Transport
from .wire import ended

if TYPE_CHECKING:  # It is slow to import, and most studies have a server.
    from langchain_core.language_models import BaseChatModel

Chat = Runnable[Any, Any]
"""A chat model, perhaps inside with_retry(), bind(), with_config() or with_fallbacks()."""

PREFIX = "langchain:"
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "num_predict")
_FIELD_NAMES = {
    "temperature": ("temperature",),
    "top_p": ("top_p",),
    "seed": ("seed", "random_seed"),
    "max_tokens": _LIMIT_NAMES,
    "max_completion_tokens": _LIMIT_NAMES,
}
_OURS = {name for names in _FIELD_NAMES.values() for name in names}
# The model's own settings that shape a reply. Others may hold secrets, and are not recorded.
_RECORDED = ("top_k", "stop", "frequency_penalty", "presence_penalty", "reasoning_effort", "reasoning", "thinking")
_STATUSES = {
    exceptions.ModelAuthenticationError: 401,
    exceptions.ModelPermissionDeniedError: 403,
    exceptions.ModelNotFoundError: 404,
    exceptions.ContextOverflowError: 413,
    exceptions.ModelRateLimitError: 429,
    exceptions.ModelInvalidRequestError: 400,
}


def _rebuilt(chat: Chat, change: Callable[[BaseChatModel, dict[str, Any]], Chat], **bound: Any) -> Chat:
    """The same wrappers around `change(model, the arguments bound to it)`. The study's sampling overrides theirs."""
    if isinstance(chat, language_models.BaseChatModel):
        return change(chat, bound)
    if isinstance(chat, DynamicRunnable):
        return _rebuilt(chat.prepare()[0], change, **bound)
    if isinstance(chat, RunnableBindingBase):
        kept = _not_ours(chat.kwargs)
        return chat.model_copy(update={"bound": _rebuilt(chat.bound, change, **kept | bound), "kwargs": kept})
    if isinstance(chat, RunnableWithFallbacks):
        first, *others = (_rebuilt(each, change, **bound) for each in chat.runnables)
        return chat.model_copy(update={"runnable": first, "fallbacks": others})
    raise InputError(f"model= takes a chat model, not a {type(chat).__name__}. Give a chain or an agent as methods=.")


def _not_ours(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in _OURS}


def unwrapped(chat: Chat) -> list[tuple[BaseChatModel, dict[str, Any]]]:
    """The model and then its fallbacks, each with the arguments bound to it."""
    found: list[tuple[BaseChatModel, dict[str, Any]]] = []

    def note(model: BaseChatModel, bound: dict[str, Any]) -> Chat:
        found.append((model, bound))
        return model

    _rebuilt(chat, note)
    return found


def name_of(chat: Chat) -> str:
    named = ((type(model).__name__, _own_name(model, bound)) for model, bound in unwrapped(chat))
    return PREFIX + " or ".join(f"{kind}:{name}" if name else kind for kind, name in named)


def _own_name(model: BaseChatModel, bound: Mapping[str, Any]) -> str:
    name = bound.get("model") or getattr(model, "model_name", None) or getattr(model, "model", None)
    return name if isinstance(name, str) else ""


class ChatModel(Transport):
    """Sets whichever of the sampling settings the model has fields for. Retries are the model's own."""

    def __init__(self, chat: Chat, settings: ModelSettings) -> None:
        self._chat, self._timeout = chat, settings.timeout
        self._model, bound = unwrapped(chat)[0]
        super().__init__(_own_name(self._model, bound), takes_n=False, neutral={})
        own = {name: bound.get(name, getattr(self._model, name, None)) for name in _RECORDED}
        self._own = {name: value for name, value in own.items() if isinstance(value, str | int | float | list | dict)}
        self._discarded: set[str] | None = None

    async def post(self, request: Request, fields: dict[str, Any]) -> list[Completion]:
        if self._discarded is None:
            self._discarded = _discarded(_tuned(self._model, fields))
        applied = {name: value for name, value in fields.items() if name not in self._discarded}
        if isinstance(thinking := self._own.get("thinking"), dict):  # Anthropic's limit must exceed its budget.
            applied |= {name: applied[name] + thinking.get("budget_tokens", 0) for name in _LIMIT_NAMES & fields.keys()}
        chat = _rebuilt(self._chat, lambda model, _: _with_tools(_tuned(model, applied), request))
        own_fields = _own_fields(self._model, applied)
        sent, started = {"messages": request.messages, **self._own, **own_fields}, time.perf_counter()
        try:
            async with asyncio.timeout(self._timeout):
                message = await chat.ainvoke([dict(message) for message in request.messages])
        except Exception as error:
            completion = self._outcome_of(error, sent)
        else:
            completion = _completion(message, sent)
            if request.tools and "tool_calls" in (own := of_the_agent([message]))[0]:
                completion.sent = sent | {ACTED: {"messages": own}}
        completion.seconds = time.perf_counter() - started
        completion.flags += [
            IGNORED_FIELD + name for name in fields if own_fields.keys().isdisjoint(_FIELD_NAMES[name])
        ]
        try:
            return [ended(completion)]
        except TransientError as error:
            raise UnansweredError(str(error)) from None

    async def close(self) -> None:
        """The model is its owner's to close."""

    def _outcome_of(self, error: Exception, sent: dict[str, Any]) -> Completion:
        """A filtered prompt's reply. Any other failure is raised, without the original, which may quote a key."""
        message = " ".join(f"{type(error).__name__}: {error} {getattr(error, 'code', None) or ''}".split())
        for model, _ in unwrapped(self._chat):
            message = without_keys(message, model)
        if status := _status(error):
            if reason := finish_reason_in(status, message):
                return Completion(None, reason, sent, error=message)
            headers = getattr(getattr(error, "response", None), "headers", None) or {}
            meaning = failure(status, headers, message, str(getattr(error, "body", "")))
            if not isinstance(meaning, TransientError) or meaning.is_rate_limit:
                raise meaning from None
        elif isinstance(error, TypeError) and "unexpected keyword argument" in message:
            raise RejectedError(message) from None
        elif "Event loop is closed" in message:  # A connection that the model kept from an earlier study.
            raise TransientError(message) from None
        raise UnansweredError(message) from None


def _own_fields(model: BaseChatModel, fields: Mapping[str, Any]) -> dict[str, Any]:
    known = type(model).model_fields
    names = {field: next((name for name in _FIELD_NAMES[field] if name in known), None) for field in fields}
    return {name: fields[field] for field, name in names.items() if name}


def _tuned(model: BaseChatModel, fields: Mapping[str, Any]) -> BaseChatModel:
    # LangChain's cache is keyed on the prompt, and would turn many samples into one.
    update = dict.fromkeys(_OURS & type(model).model_fields.keys()) | _own_fields(model, fields) | {"cache": False}
    if further := getattr(model, "model_kwargs", None):
        update["model_kwargs"] = _not_ours(further)
    return model.model_copy(update=update)


def _with_tools(model: BaseChatModel, request: Request) -> Chat:
    try:
        return model.bind_tools([dict(tool) for tool in request.tools]) if request.tools else model
    except NotImplementedError:
        raise InputError(f"{type(model).__name__} cannot call tools, and the scenario declares some.") from None


def _discarded(model: BaseChatModel) -> set[str]:
    """The fields that the integration itself leaves out of a request. Only its private methods can tell."""
    for method in ("_get_request_payload", "_prepare_request"):
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            payload = getattr(model, method)([HumanMessage("Say OK.")])
            parts = [payload, *(payload.get(name) or {} for name in ("config", "extra_body"))]
            given = {name for part in parts for name, value in dict(part).items() if value is not None}
            return {"temperature", "top_p"} - given
    return set()


def _status(error: BaseException | None) -> int:
    """The HTTP status, wherever the provider's library keeps it, or 0."""
    if error is None:
        return 0
    response = getattr(error, "response", None)
    from_boto = isinstance(response, dict) and response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    places = [getattr(each, name, None) for each in (error, response) for name in ("status_code", "code")]
    places += [from_boto, *(status for kind, status in _STATUSES.items() if isinstance(error, kind))]
    return next((each for each in places if isinstance(each, int) and 400 <= each < 600), 0) or _status(error.__cause__)


def _completion(message: AIMessage, sent: dict[str, Any]) -> Completion:
    details, usage, blocks = message.response_metadata, message.usage_metadata, message.content_blocks
    names = ("finish_reason", "stop_reason", "stopReason", "done_reason")
    reason = next(filter(None, map(details.get, names)), (details.get("incomplete_details") or {}).get("reason"))
    refusal = message.additional_kwargs.get("refusal") or details.get("normalized_finish_reason") == "refusal"
    if refusal or (details.get("prompt_feedback") or {}).get("block_reason"):
        reason = FILTERED
    thoughts = [message.additional_kwargs.get("reasoning_content"), *(block.get("reasoning") for block in blocks)]
    thoughts += [part.get("thinking") for part in message.content if isinstance(part, dict)]
    reasoning = "\n".join(dict.fromkeys(thought for thought in thoughts if thought and isinstance(thought, str)))
    completion = Completion(str(message.text), reason and str(reason).lower(), sent, reasoning or None)
    completion.served = details.get("model_name")
    if usage:
        completion.prompt_tokens, completion.completion_tokens = (usage["input_tokens"], usage["output_tokens"])
        completion.cached_tokens = usage.get("input_token_details", {}).get("cache_read")
        completion.reasoning_tokens = usage.get("output_token_details", {}).get("reasoning")
    return completion


def without_keys(text: str, holder: object = None) -> str:
    """An error from code that is not ours, less the keys in the environment or in `holder`."""
    secrets = [value for name, value in os.environ.items() if re.search(r"KEY|TOKEN|SECRET|PASSWORD", name)]
    for value in getattr(holder, "__dict__", {}).values():
        if isinstance(value, SecretStr):
            secrets.append(value.get_secret_value())
    for secret in secrets:
        if len(secret) >= 8:
            text = text.replace(secret, "[key]")
    return text
