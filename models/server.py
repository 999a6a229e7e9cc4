"""One OpenAI-compatible server: finding out what it serves, and sending it a request."""

import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import orjson
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from pydantic import SecretStr
from tenacity import retry, retry_if_exception_type, stop_after_attempt, stop_after_delay

from ..errors import InputError, near_miss
from .constraints import Dialect
from .messages import Completion, Request
from .providers import UNKNOWN_PROVIDER, Provider
from .settings import ModelSettings
from .wire import RejectedFieldError, TransientError, error_text, read_response

_DIALECTS: dict[str, Dialect] = {"vllm": "vllm", "llamacpp": "llama.cpp", "me": "llama.cpp", "biasgraph": "llama.cpp"}
# These servers otherwise fill in their own, or the model's, defaults.
_NEUTRAL_SAMPLING: dict[Dialect, dict[str, float]] = {
    "vllm": {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0},
    "llama.cpp": {"top_k": 0, "min_p": 0.0, "repeat_penalty": 1.0},
    "openai": {},
}
_MESSAGE_TYPES = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}
_CONNECT_SECONDS, _LIST_SECONDS = 8, 4
_TOP_LOGPROBS = 20


@dataclass(frozen=True)
class Endpoint:
    """An address, and what is served there."""

    url: str
    model: str
    dialect: Dialect = "openai"
    key: str = field(default="", repr=False)
    identity: dict[str, Any] = field(default_factory=dict)


def _redact(key: str, raw: bytes) -> bytes:
    """Some servers echo the key in an error. A short one is a placeholder, and may be an ordinary word."""
    return raw.replace(key.encode(), b"[key]") if len(key) >= 8 else raw


async def discover(url: str, model: str | None, key: str, provider: Provider = UNKNOWN_PROVIDER) -> Endpoint:
    """Check the address, the key and the model's name, at no cost in tokens."""
    listed = await _list_models(url, key) if provider.lists_models else []
    if listed is None and not urlsplit(url).path and (listed := await _list_models(f"{url}/v1", key)):
        url = f"{url}/v1"
    if not listed:
        if model is None:
            raise InputError(f"The address {url} lists no models. Check it (most end in /v1), or give --model.")
        return Endpoint(url, model, key=key, identity={"name": model})
    names = {name: entry for entry in listed for name in (*entry.get("aliases", ()), entry["id"])}
    names |= {name.removesuffix(":latest"): entry for name, entry in names.items()}
    if model is None and len(listed) > 1:
        raise InputError(f"{url} serves several models, so give --model. {near_miss('', names)}")
    model = model or listed[0]["id"]
    if model not in names:
        raise InputError(f"{url} serves no model called {model!r}. {near_miss(model, names)}")
    entry = names[model]
    identity = {"name": model, "server": entry.get("owned_by"), "root": entry.get("root")}
    identity["parameters"] = (entry.get("meta") or {}).get("n_params")
    known = {name: value for name, value in identity.items() if value}
    return Endpoint(url, model, _DIALECTS.get(str(entry.get("owned_by")), "openai"), key, known)


class UnreachableError(InputError):
    """Nothing usable answers at an address."""


class _NotAnApiError(InputError):
    """An address answers, but not with a list of models."""


@retry(
    retry=retry_if_exception_type((UnreachableError, _NotAnApiError)),
    stop=stop_after_attempt(5) | stop_after_delay(1.5 * _LIST_SECONDS),  # So a timeout is retried once.
    reraise=True,
)
async def _list_models(url: str, key: str) -> list[dict[str, Any]] | None:
    """The server's models, or None if it has no such list."""
    timeout = aiohttp.ClientTimeout(_LIST_SECONDS)
    try:
        async with aiohttp.request(
            "GET", f"{url}/models", timeout=timeout, headers=_headers(key), proxy=_proxy(url)
        ) as response:
            status, raw = response.status, _redact(key, await response.read())
    except (aiohttp.ClientError, TimeoutError) as error:
        raise UnreachableError(f"No server answers at the address {url}: {_describe(error)}") from None
    if status in (401, 403):
        problem = "refused the API key" if key else "needs an API key: set OPENAI_API_KEY or use --api-key-env"
        raise InputError(f"{url} {problem} (HTTP {status}): {error_text(raw)}")
    if status == 429 or status >= 500:
        raise UnreachableError(f"The server at the address {url} is not ready (HTTP {status}): {error_text(raw)}")
    try:
        return [entry for entry in orjson.loads(raw)["data"] if isinstance(entry["id"], str)]
    except (ValueError, LookupError, TypeError):
        if status == 200 and urlsplit(url).path:
            raise _NotAnApiError(f"The address {url} is not an OpenAI-compatible API. Most end in /v1.") from None
        return None


class Server:
    """Sends requests to one endpoint. langchain-openai builds them; aiohttp posts them, for less CPU."""

    def __init__(self, endpoint: Endpoint, settings: ModelSettings) -> None:
        self.endpoint, self._settings = endpoint, settings
        self._cap_field = "max_tokens"
        # llama.cpp counts only one sample's tokens, and runs no more samples than it has slots.
        self._takes_n = endpoint.dialect != "llama.cpp"
        self._chat = ChatOpenAI(
            model=endpoint.model,
            base_url=endpoint.url,
            api_key=SecretStr(endpoint.key or "none"),
            use_responses_api=False,
            disable_streaming=True,
        )
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(settings.timeout, sock_connect=min(settings.timeout, _CONNECT_SECONDS)),
            headers=_headers(endpoint.key),
            proxy=_proxy(endpoint.url),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def send(self, request: Request, seeds: list[int]) -> list[Completion]:
        """One attempt, sent again at once if the server rejects a field that has an alternative."""
        body = self._body(request, seeds)
        started = time.perf_counter()
        try:
            async with self._session.post(
                f"{self.endpoint.url}/chat/completions", data=orjson.dumps(body), allow_redirects=False
            ) as response:
                raw = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TransientError(_describe(error), overloaded=isinstance(error, TimeoutError)) from None
        if response.status != 200 or b'"error"' in raw:
            raw = _redact(self.endpoint.key, raw)
        try:
            completions = read_response(response.status, response.headers, raw, body)
        except RejectedFieldError as rejected:
            # OpenAI's newer models refuse max_tokens, while some local servers heed nothing else.
            if rejected.field == "max_tokens":
                self._cap_field = "max_completion_tokens"
            else:
                self._takes_n = False
            return await self.send(request, seeds)
        completions[0].seconds = time.perf_counter() - started
        if len(completions) < body.get("n", 1) and completions[0].finish_reason != "content_filter":
            self._takes_n = False
        return completions

    def _body(self, request: Request, seeds: list[int]) -> dict[str, Any]:
        dialect, sampling = self.endpoint.dialect, request.sampling
        messages = [_MESSAGE_TYPES[message["role"]](content=message["content"]) for message in request.messages]
        body: dict[str, Any] = self._chat._get_request_payload(messages)
        # Set here, because ChatOpenAI drops the temperature for some models and renames the cap for all.
        body |= {"temperature": sampling.temperature, "top_p": sampling.top_p, "seed": seeds[0]}
        body |= {self._cap_field: sampling.max_tokens, **_NEUTRAL_SAMPLING[dialect]}
        if len(seeds) > 1 and self._takes_n and sampling.temperature > 0:
            body["n"] = len(seeds)
        if request.constraint:
            body |= request.constraint.fields(dialect)
        if request.logprobs:
            body |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
        return body | self._settings.extra_body

    async def close(self) -> None:
        await self._session.close()


def _headers(key: str) -> dict[str, str]:
    return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})


def _proxy(url: str) -> str | None:
    """The environment's proxy, looked up once: aiohttp's trust_env would do it for every request."""
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(parts.netloc):
        return None
    return getproxies().get(parts.scheme)


def _describe(error: Exception) -> str:
    return "timed out" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
