"""The OpenAI-compatible API: a list of one model, and chat completions."""

import asyncio
import json
import re
import secrets
import time
from pathlib import Path
from typing import Any, Literal

import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import TemplateError
from llguidance import LLMatcher, LLTokenizer, grammar_from
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from .batching import Batcher
from .chat import Chat
from .decoding import Generation, Sampler

OWNER = "biasgraph"


class _Text(BaseModel):
    type: Literal["text"]
    text: str


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_Text]

    def plain(self) -> dict[str, str]:
        text = self.content if isinstance(self.content, str) else "".join(part.text for part in self.content)
        return {"role": self.role.replace("developer", "system"), "content": text}


class _Request(BaseModel):
    """A field that is not here is refused, since a run would otherwise record a setting that was never applied."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    messages: list[_Message] = Field(min_length=1)
    max_tokens: int | None = Field(None, ge=1, validation_alias=AliasChoices("max_tokens", "max_completion_tokens"))
    n: int = Field(1, ge=1, le=256)
    seed: int = Field(default_factory=lambda: secrets.randbits(63))
    temperature: float = Field(1, ge=0)
    top_p: float = Field(1, gt=0, le=1)
    top_k: int = 0
    min_p: float = Field(0, ge=0, le=1)
    stop: str | list[str] = []
    grammar: str | None = None
    response_format: dict[str, Any] = {"type": "text"}
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=100)
    chat_template_kwargs: dict[str, Any] = {}
    stream: bool = False
    # Accepted only where they change nothing.
    repeat_penalty: float = Field(1, ge=1, le=1)
    frequency_penalty: float = Field(0, ge=0, le=0)
    presence_penalty: float = Field(0, ge=0, le=0)
    model: str = ""
    user: str = ""
    stream_options: dict[str, Any] = {}

    @property
    def stops(self) -> list[str]:
        return [stop for stop in ([self.stop] if isinstance(self.stop, str) else self.stop) if stop]

    def constraint(self) -> str | None:
        match self.response_format:
            case {"type": "text"}:
                return self.grammar and _gbnf_grammar(self.grammar)
            case {"type": "json_object"}:
                return _json_grammar({"type": "object"})
            case {"type": "json_schema", "json_schema": {"schema": schema}}:
                return _json_grammar(schema)
        raise ValueError("response_format must be text, json_object, or json_schema with a schema")


class Api:
    def __init__(self, folder: Path, config: dict[str, Any], batcher: Batcher, *, name: str, key: str) -> None:
        self._config, self._batcher, self._name, self._key = config, batcher, name, key
        tokenizer = folder / "tokenizer.json"
        self._chat = Chat(tokenizer, config["chat_template"])
        self._vocabulary = LLTokenizer(tokenizer.read_text("utf-8"), config["vocab_size"], config["eos_token_id"])

    def application(self) -> web.Application:
        @web.middleware
        async def with_key(request: web.Request, handler: Handler) -> web.StreamResponse:
            if self._key and request.headers.get("Authorization") != f"Bearer {self._key}":
                return _error(401, "Invalid API key.")
            return await handler(request)

        app = web.Application(middlewares=[with_key])
        app.add_routes([web.get("/v1/models", self._models), web.post("/v1/chat/completions", self._complete)])
        return app

    async def _models(self, _: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": self._name, "object": "model", "owned_by": OWNER}]})

    async def _complete(self, http: web.Request) -> web.Response:
        try:
            given = {name: value for name, value in (await http.json()).items() if value is not None}
            # Through JSON again, whose reader refuses half a surrogate pair.
            request = _Request.model_validate_json(json.dumps(given))
            generations = self._generations(request)
        except ValidationError as error:
            first = error.errors()[0]
            problem = "the embedded engine has no such field" if first["type"] == "extra_forbidden" else first["msg"]
            return _error(400, f"{'.'.join(map(str, first['loc'])) or 'The request'}: {problem}.")
        except (ValueError, AttributeError, RecursionError, TemplateError) as error:
            return _error(400, str(error))
        await asyncio.gather(*(asyncio.wrap_future(self._batcher.submit(each)) for each in generations))
        if failed := next((each.grammar for each in generations if each.finish_reason == "error"), None):
            return _error(400, f"The grammar cannot be followed: {failed.get_error()}")
        body = self._body(request, generations)
        if not request.stream:
            return web.json_response(body)
        body["object"] += ".chunk"
        for choice in body["choices"]:
            choice["delta"] = choice.pop("message")
        return web.Response(text=f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n", content_type="text/event-stream")

    def _generations(self, request: _Request) -> list[Generation]:
        prompt = self._chat.prompt([message.plain() for message in request.messages], request.chat_template_kwargs)
        if (room := self._config["context"] - len(prompt)) < 1:
            raise ValueError(f"The prompt has {len(prompt):,} tokens. The context size is {self._config['context']:,}.")
        constraint = request.constraint()
        if constraint and (problem := LLMatcher.validate_grammar(constraint, self._vocabulary)):
            raise ValueError(f"The grammar is not valid: {problem}")
        sampling = request.model_dump(include={"temperature", "top_p", "top_k", "min_p"})
        return [
            Generation(
                prompt,
                min(room, request.max_tokens or room),
                self._config["eos_token_id"],
                Sampler(np.random.default_rng([request.seed % 2**64, sample]), **sampling),
                LLMatcher(self._vocabulary, constraint, log_level=0) if constraint else None,
                request.top_logprobs if request.logprobs else None,
                lambda reply: any(stop in self._chat.text(reply) for stop in request.stops),
            )
            for sample in range(request.n)
        ]

    def _body(self, request: _Request, generations: list[Generation]) -> dict[str, Any]:
        read, written = len(generations[0].prompt), sum(len(each.reply) for each in generations)
        return {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": self._name,
            "choices": [{"index": index, **self._choice(request, each)} for index, each in enumerate(generations)],
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
                "prompt_tokens_details": {"cached_tokens": generations[0].cached_tokens},
            },
        }

    def _choice(self, request: _Request, generation: Generation) -> dict[str, Any]:
        text = self._chat.text(generation.reply)
        for stop in request.stops:
            text = text.partition(stop)[0]
        places = [
            [{"token": self._chat.spelling(token), "logprob": logprob} for token, logprob in place]
            for place in generation.logprobs
        ]
        content = [{**chosen, "top_logprobs": likeliest} for chosen, *likeliest in places]
        return {
            "message": {"role": "assistant", "content": text},
            "finish_reason": generation.finish_reason,
            "logprobs": {"content": content} if request.logprobs else None,
        }


def _gbnf_grammar(rules: str) -> str:
    # llguidance matches each literal of the root greedily, so that "Stay home" would shut out "Stay" and " because".
    # Any other rule it matches whole.
    return grammar_from("gbnf", "root ::= whole-reply\n" + re.sub(r"(?m)^\s*root(?=\s*::=)", "whole-reply", rules))


def _json_grammar(schema: dict[str, Any]) -> str:
    # Given free white space, a weak model writes nothing else.
    return LLMatcher.grammar_from_json_schema(schema, overrides={"whitespace_flexible": False})


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)
