"""From settings to models that answer: checking servers, starting embedded ones, and closing both."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel

from ..errors import InputError
from ..notices import warn
from . import chat_model
from .client import Client
from .limiter import Limiter
from .local.embedded import embedded_server
from .messages import Model
from .server import Endpoint, UnreachableError, api_key, discover
from .settings import ModelSettings

Source = list[Endpoint] | BaseChatModel
"""Where a model is to be had. Unlike a client, it can be handed to another process."""


@asynccontextmanager
async def locate(
    names: Iterable[str | None], settings: ModelSettings, chat: BaseChatModel | None = None
) -> AsyncIterator[dict[str | None, Source]]:
    """Find or start each named model. None stands for the only one that a server has."""
    async with AsyncExitStack() as stack:
        sources: dict[str | None, Source] = {}
        for name in dict.fromkeys(names):
            if name and name.startswith(chat_model.PREFIX):
                if chat is None or chat_model.name_of(chat) != name:
                    raise InputError(f"This run's model is {name}. Continue it in Python, passing that as model=.")
                sources[name] = chat
            elif settings.base_url:
                sources[name] = await _on_servers(name, settings)
            else:
                assert name is not None
                sources[name] = [await stack.enter_async_context(embedded_server(name, settings.engine))]
        yield sources


def identity_of(source: Source) -> dict[str, Any]:
    if isinstance(source, list):
        return source[0].identity
    return {"name": chat_model.name_of(source)} | ({"deployments": named} if (named := deployments([], source)) else {})


def deployments(addresses: Iterable[str], chat: BaseChatModel | None = None) -> list[str]:
    """On Azure the deployment decides which model answers, whatever the model is called."""
    names = {name for address in addresses for name in re.findall(r"/deployments/([^/]+)", address)}
    return sorted(names | set(filter(None, [getattr(chat, "deployment_name", None)])))


async def _on_servers(name: str | None, settings: ModelSettings) -> list[Endpoint]:
    key = api_key(settings)
    outcomes = await asyncio.gather(*(discover(url, name, key) for url in settings.base_url), return_exceptions=True)
    endpoints = [outcome for outcome in outcomes if isinstance(outcome, Endpoint)]
    for outcome in outcomes:
        if isinstance(outcome, UnreachableError) and endpoints:
            warn(f"{outcome} The other servers share its work.")
        elif isinstance(outcome, BaseException):
            raise outcome
    for other in endpoints[1:]:
        if other.identity != endpoints[0].identity:
            raise InputError(
                f"The servers must serve one model, but {endpoints[0].url} has {endpoints[0].identity} "
                f"and {other.url} has {other.identity}."
            )
    return endpoints


@dataclass(frozen=True)
class Models:
    """Connected models by name, sharing one limit on the calls in flight."""

    by_name: Mapping[str | None, Model]
    limiter: Limiter


@asynccontextmanager
async def connect(
    sources: Mapping[str | None, Source], settings: ModelSettings, limiter: Limiter | None = None
) -> AsyncIterator[Models]:
    limiter = limiter or Limiter(settings.concurrency, servers=max(1, len(settings.base_url)), timeout=settings.timeout)
    async with AsyncExitStack() as stack:
        by_name: dict[str | None, Model] = {}
        for name, source in sources.items():
            if isinstance(source, list):
                client = by_name[name] = Client(source, settings, limiter)
                stack.push_async_callback(client.close)
            else:
                by_name[name] = chat_model.ChatModel(source, settings, limiter)
        yield Models(by_name, limiter)
