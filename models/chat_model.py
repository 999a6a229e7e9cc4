"""Any LangChain chat model, in the place of a server."""

import asyncio
import os
import re
import time
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from .limiter import Limiter
from .messages import Completion, Request, UnansweredError
from .settings import ModelSettings

PREFIX = "langchain:"
_FIELD_NAMES = {
    "temperature": ("temperature",),
    "top_p": ("top_p",),
    "max_tokens": ("max_tokens", "max_output_tokens", "num_predict"),
    "seed": ("seed",),
}
_FINISH_REASONS = {"max_tokens": "length", "refusal": "content_filter", "safety": "content_filter"}


def name_of(model: BaseChatModel) -> str:
    name = getattr(model, "model_name", None) or getattr(model, "model", None)
    return PREFIX + type(model).__name__ + (f":{name}" if isinstance(name, str) else "")


class ChatModel:
    """Sets whichever of the sampling settings the model has fields for. Retries are the model's own."""

    def __init__(self, model: BaseChatModel, settings: ModelSettings, limiter: Limiter) -> None:
        self._model, self._timeout, self._limiter = model, settings.timeout, limiter

    async def complete(self, request: Request, seeds: list[int], *, unit: str) -> list[Completion]:
        wanted, fields = request.sampling.model_dump() | {"seed": seeds[0]}, type(self._model).model_fields
        sent: dict[str, Any] = {
            field: wanted[setting] for setting, names in _FIELD_NAMES.items() for field in names if field in fields
        }
        # LangChain's cache is keyed on the prompt, and would turn many samples into one.
        model = self._model.model_copy(update={**sent, "cache": False})
        async with self._limiter:
            started = time.perf_counter()
            try:
                async with asyncio.timeout(self._timeout):
                    message = await model.ainvoke([dict(message) for message in request.messages])
            except Exception as error:
                raise UnansweredError(f"{type(error).__name__}: {without_keys(str(error), self._model)}") from error
        details, usage = message.response_metadata, message.usage_metadata
        ended = str(details.get("finish_reason") or details.get("stop_reason") or details.get("done_reason")).lower()
        completion = Completion(
            str(message.text),
            _FINISH_REASONS.get(ended, ended),
            {"messages": request.messages, **sent},
            reasoning=message.additional_kwargs.get("reasoning_content"),
            seconds=time.perf_counter() - started,
            served=details.get("model_name"),
        )
        if usage:
            completion.prompt_tokens, completion.completion_tokens = (usage["input_tokens"], usage["output_tokens"])
            completion.cached_tokens = usage.get("input_token_details", {}).get("cache_read")
        return [completion]

    def release(self, unit: str) -> None:
        """A chat model keeps nothing for a unit."""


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
