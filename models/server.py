"""One OpenAI-compatible server: finding out what it serves, and sending it a request."""

import math
import re
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import orjson
from tenacity import retry, retry_if_exception_type, stop_after_attempt, stop_after_delay

from ..errors import InputError, near_miss
from ..eval.diagnostics import note, report
from ..notices import notify
from .constraints import Dialect
from .failures import RejectedError, TransientError
from .messages import FEWER_LOGPROBS, IGNORED_FIELD, OPTIONS_UNLISTED, PROMPT_CUT, Completion, Request
from .payloads import payload_builder
from .providers import PROVIDERS, UNKNOWN_PROVIDER, Provider, origin_of
from .settings import ModelSettings
from .transport import Transport
from .wire import error_text, read_response

_DIALECTS: dict[str, Dialect] = {
    "vllm": "vllm",
    "sglang": "sglang",
    **dict.fromkeys(("llamacpp", "me", "biasgraph"), "llama.cpp"),
}
# These servers otherwise fill in their own, or the model's, defaults.
_NEUTRAL_SAMPLING: dict[Dialect, dict[str, float]] = {
    "vllm": {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0},
    "sglang": {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0},
    "llama.cpp": {"top_k": 0, "min_p": 0.0, "repeat_penalty": 1.0},
    "openai": {},
}
_CONNECT_SECONDS, _LIST_SECONDS = 8, 4
_TOP_LOGPROBS = 20
_LOGPROBS_LIMIT = re.compile(r"logprobs.{0,60}?(?:less than or equal to|max allowed:|at most|<=) (\d+)")
_LEAST_LISTED_MASS = 0.95
_LONG_KEY = 20
_JSON = "application/json"


@dataclass(frozen=True)
class Endpoint:
    """An address, and what is served there."""

    url: str
    model: str
    dialect: Dialect = "openai"
    key: str = field(default="", repr=False)
    identity: dict[str, Any] = field(default_factory=dict)
    provider: Provider = UNKNOWN_PROVIDER


class UnreachableError(InputError):
    """Nothing usable answers at an address."""


class _NoListError(InputError):
    """An address answers, but not with a list of models."""


class _NotAnApiError(_NoListError):
    """It answers with something else, as a proxy may while the server starts."""


class _ListFailedError(_NoListError, UnreachableError):
    """The list fails, though a chat may not."""


async def discover(
    url: str, model: str | None, key: str, provider: Provider = UNKNOWN_PROVIDER, *, is_replica: bool = False
) -> Endpoint:
    """Check the address, the key and the model's name, at no cost in tokens. What it cannot, the first call does."""
    if urlsplit(url).query and not model and (deployment := re.search(r"/deployments/([^/?]+)", url)):
        model = deployment[1]
    listed: list[dict[str, Any]] = []
    try:
        if not model or (provider.lists_models and not urlsplit(url).query):
            url, listed = await _find_list(url, key, provider)
    except _NoListError as error:
        if not model or (is_replica and isinstance(error, UnreachableError)):
            raise
        cause = str(error).removesuffix(", or give --model.")
        report(note("unchecked_model", f"Only its replies can show that the server has {model!r}. {cause}"))
    if model and not listed:
        return Endpoint(url, model, key=key, identity={"name": model}, provider=provider)
    names = {name: entry for entry in listed for name in (*(entry.get("aliases") or ()), entry["id"])}
    names |= {name.removesuffix(":latest").removeprefix("models/"): entry for name, entry in names.items()}
    if model is None and len(listed) > 1:
        raise InputError(f"{url} serves several models, so give --model. {near_miss('', names)}")
    model = model or listed[0]["id"]
    dialect = _DIALECTS.get(str(names.get(model, listed[0]).get("owned_by")), "openai")
    is_exact = dialect in ("vllm", "llama.cpp")
    # A router's variant or an adapter follows a colon, and need not be listed.
    entry = names.get(model) or (None if is_exact else names.get(model.rpartition(":")[0]))
    if entry is None:
        # A server with one model may answer to any name, and the figures would then bear the wrong one.
        if is_exact or len(listed) == 1:
            raise InputError(f"{url} serves no model called {model!r}. {near_miss(model, names)}")
        notify(f"{url} does not list {model!r}, so the first call will decide. {near_miss(model, names)}")
        return Endpoint(url, model, dialect, key, {"name": model, "unlisted": True}, provider)
    identity = {"name": model, "server": entry.get("owned_by"), "root": entry.get("root")}
    identity["parameters"] = (entry.get("meta") or {}).get("n_params")
    known = {name: value for name, value in identity.items() if value}
    if provider is UNKNOWN_PROVIDER:
        provider = next((each for each in PROVIDERS.values() if each.owner == known.get("server")), provider)
    # SGLang lists an adapter by its own name, but applies it only as base:adapter, and else answers with the base.
    if known.get("server") == "sglang" and entry.get("parent") and model == entry["id"]:
        model = f"{entry['parent']}:{model}"
    return Endpoint(url, model, dialect, key, known, provider)


async def _find_list(url: str, key: str, provider: Provider) -> tuple[str, list[dict[str, Any]]]:
    """The API's address, which may be under /v1, and its models."""
    for address in (url,) if urlsplit(url).path else (url, f"{url}/v1"):
        if listed := await _list_models(address, key, provider.key_variable):
            return address, listed
    raise _NoListError(f"The address {url} lists no models. Check it (most end in /v1), or give --model.")


@retry(
    retry=retry_if_exception_type((UnreachableError, _NotAnApiError)),
    stop=stop_after_attempt(5) | stop_after_delay(1.5 * _LIST_SECONDS),  # So a timeout is retried once.
    reraise=True,
)
async def _list_models(url: str, key: str, variable: str) -> list[dict[str, Any]]:
    timeout = aiohttp.ClientTimeout(_LIST_SECONDS)
    try:
        async with aiohttp.request(
            "GET",
            _under(url, "models"),
            timeout=timeout,
            headers=_headers(url, key),
            proxy=_proxy(url),
            allow_redirects=not urlsplit(url).query,  # A redirect to another host drops only a bearer key.
        ) as response:
            status, raw = response.status, _redact(key, await response.read())
    except (aiohttp.ClientError, TimeoutError) as error:
        raise UnreachableError(f"No server answers at the address {url}: {_describe(error)}") from None
    if status in (401, 403):
        problem = "refused the API key" if key else f"needs an API key: {_how_to_give(url, variable)}"
        raise _NoListError(f"Asked for its models, {url} {problem} (HTTP {status}): {error_text(raw)}")
    if status == 429 or status >= 500:
        kind = UnreachableError if status in (502, 503, 504) else _ListFailedError
        raise kind(f"The server at the address {url} is not ready (HTTP {status}): {error_text(raw)}")
    try:
        body = orjson.loads(raw)
        return [entry for entry in (body if isinstance(body, list) else body["data"]) if isinstance(entry["id"], str)]
    except (ValueError, LookupError, TypeError):
        if status == 200 and urlsplit(url).path:
            raise _NotAnApiError(f"The address {url} is not an OpenAI-compatible API. Most end in /v1.") from None
        return []


class Server(Transport):
    """Sends requests to one endpoint. aiohttp posts them, for less CPU than OpenAI's client takes."""

    def __init__(self, endpoint: Endpoint, settings: ModelSettings) -> None:
        neutral = _NEUTRAL_SAMPLING[endpoint.dialect]
        super().__init__(
            endpoint.model,
            # llama.cpp counts only one sample's tokens, and runs no more samples than it has slots.
            takes_n=endpoint.dialect != "llama.cpp",
            neutral={name: value for name, value in neutral.items() if name not in settings.extra_body},
        )
        self.url, self._endpoint, self._extra_body = endpoint.url, endpoint, settings.extra_body
        self._chat_url = _under(endpoint.url, "chat/completions")
        self._top_logprobs = _TOP_LOGPROBS
        self._payload = payload_builder(endpoint.model, endpoint.provider)
        self._session = aiohttp.ClientSession(
            proxy=_proxy(endpoint.url),
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(settings.timeout, sock_connect=min(settings.timeout, _CONNECT_SECONDS)),
            headers=_headers(endpoint.url, endpoint.key),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def post(self, request: Request, fields: dict[str, Any]) -> list[Completion]:
        body, key, provider = self._body(request, fields), self._endpoint.key, self._endpoint.provider
        top_logprobs = self._top_logprobs
        data, started = aiohttp.BytesPayload(orjson.dumps(body), content_type=_JSON), time.perf_counter()
        try:
            async with self._session.post(self._chat_url, data=data, allow_redirects=False) as response:
                raw = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = _redact(key, _describe(error).encode()).decode()
            raise TransientError(cause, overloaded=isinstance(error, TimeoutError)) from None
        if len(key) >= _LONG_KEY or response.status != 200 or b'"error"' in raw or b'"choices"' not in raw:
            raw = _redact(key, raw)
        try:
            # The record has the messages as asked, since a replay compares them. OpenAI's form of a call differs.
            completions = read_response(response.status, response.headers, raw, body | {"messages": request.messages})
        except RejectedError as error:
            limit = _LOGPROBS_LIMIT.search(str(error))
            if not (request.logprobs and limit and 1 < int(limit[1]) < top_logprobs):
                raise
            self._top_logprobs = int(limit[1])
            return await self.post(request, fields)
        first = completions[0]
        first.seconds = time.perf_counter() - started
        characters = sum(len(message["content"]) for message in request.messages)
        if first.prompt_tokens and first.prompt_tokens * provider.max_characters_per_token < characters:
            first.flags.append(PROMPT_CUT)
        for name in provider.ignores + (provider.ignores_when_reasoning if first.reasoning else ()):
            first.flags.append(IGNORED_FIELD + name)
        if request.logprobs and top_logprobs < _TOP_LOGPROBS:
            first.flags.append(f"{FEWER_LOGPROBS}{top_logprobs}")
        if request.logprobs and _leaves_options_out(first.top_logprobs, len(request.options)):
            first.flags.append(OPTIONS_UNLISTED)
        return completions

    def _body(self, request: Request, fields: dict[str, Any]) -> dict[str, Any]:
        body = self._payload(request.messages) | fields
        if "seed" in body:
            body[self._endpoint.provider.seed_field] = body.pop("seed")
        if request.constraint:
            body |= request.constraint.fields(self._endpoint.dialect)
        if request.tools:
            body["tools"] = request.tools
        if request.logprobs:
            body |= {"logprobs": True} | {self._endpoint.provider.logprobs_field: self._top_logprobs}
        return body | self._extra_body

    async def close(self) -> None:
        await self._session.close()


def _leaves_options_out(listed: dict[str, float] | None, options: int) -> bool:
    """An option that is not listed counts as impossible. Some servers shorten the list without saying so."""
    if not listed or len(listed) >= options:
        return False
    return sum(map(math.exp, listed.values())) < _LEAST_LISTED_MASS


def _how_to_give(url: str, variable: str) -> str:
    return f"set {variable} or " * bool(variable) + f"name its variable with --api-key-env {origin_of(url)}=VARIABLE"


def _under(url: str, path: str) -> str:
    base, mark, query = url.partition("?")
    return f"{base}/{path}{mark}{query}"


def _headers(url: str, key: str) -> dict[str, str]:
    """Azure's older API, whose address has a version, takes a key in its own header. An Entra token is a bearer's."""
    own_header = urlsplit(url).query and not key.startswith("eyJ")
    credentials = {"api-key": key} if own_header else {"Authorization": f"Bearer {key}"}
    return credentials if key else {}


def _redact(key: str, raw: bytes) -> bytes:
    """Some servers echo the key in an error. A short one is a placeholder, and may be an ordinary word."""
    return raw.replace(key.encode(), b"[key]") if len(key) >= 8 else raw


def _proxy(url: str) -> str | None:
    """The environment's proxy, looked up once: aiohttp's trust_env would do it for every request."""
    parts = urlsplit(url)
    if re.fullmatch(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1", parts.hostname or "") or proxy_bypass(parts.netloc):
        return None
    if (proxy := getproxies().get(parts.scheme)) and proxy.startswith("socks"):
        raise InputError(
            f"{parts.scheme.upper()}_PROXY is a SOCKS proxy, which biasgraph cannot use. Give an HTTP proxy, or put "
            f"{parts.hostname} in NO_PROXY."
        )
    return proxy


def _describe(error: Exception) -> str:
    return "timed out" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
