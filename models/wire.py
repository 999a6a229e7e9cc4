"""Reading an OpenAI-compatible server's responses, good and bad."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import orjson

from ..errors import IncompleteError, InputError
from .messages import OVER_TOKEN_CAP, PROMPT_CUT, Completion, UnitError

# No tokenizer packs ordinary text so densely: English has about four characters a token.
_MAX_CHARACTERS_PER_TOKEN = 10
_MAX_RETRY_AFTER = 300.0


class TransientError(Exception):
    """A failure that another attempt may not meet."""

    url = ""

    def __init__(self, cause: str, *, overloaded: bool = False, retry_after: float = 0.0) -> None:
        super().__init__(cause)
        self.overloaded, self.retry_after = overloaded, retry_after


class RejectedFieldError(Exception):
    """The server will not take a field that there is another way to express."""

    def __init__(self, field: str) -> None:
        self.field = field


def read_response(status: int, headers: Mapping[str, str], raw: bytes, sent: dict[str, Any]) -> list[Completion]:
    """The samples in a response, or the error that says what to do next."""
    if status != 200:
        message = error_text(raw)
        if re.search(r"content.(filter|management|policy)", message, re.I) and status == 400:
            return [Completion(None, "content_filter", sent)]
        raise _failure(status, headers, message, sent)
    try:
        body = _loads(raw)
        if not body.get("error") and body["choices"]:
            completions = [_completion(choice, sent) for choice in body["choices"][: sent.get("n", 1)]]
            _add_usage(completions, body, sent)
            return completions
    except (ValueError, LookupError, TypeError, AttributeError):
        raise TransientError(f"the response is not a chat completion: {error_text(raw)}") from None
    raise _failure(status, headers, error_text(raw), sent)


def error_text(raw: bytes) -> str:
    try:
        error = orjson.loads(raw)["error"]
        text = error if isinstance(error, str) else f"{error['message']} [{error.get('code') or error.get('type')}]"
    except (ValueError, LookupError, TypeError):
        text = raw.decode(errors="replace")
    return " ".join(text.split())[:400] or "(empty body)"


def _loads(raw: bytes) -> Any:
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        # A reply cut in mid-character, or a log probability of -Infinity, is not strict JSON.
        lenient = json.loads(raw.decode(errors="replace"), parse_constant=lambda _: -9999.0)
        return orjson.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))


def _failure(status: int, headers: Mapping[str, str], message: str, sent: dict[str, Any]) -> Exception:
    def says(pattern: str) -> bool:
        return re.search(pattern, message, re.I) is not None

    if status == 402 or says(r"insufficient.quota|exceeded your current quota|credit balance|billing.hard"):
        return IncompleteError(f"The account's quota is spent: {message}")
    if status in (401, 403):
        return InputError(f"The server refused the API key (HTTP {status}): {message}")
    if says(
        r"system (role|message|prompt)s?\b.{0,30}\b(not |un)(support|allow)|not support.{0,30}system|"
        r"roles must alternate"
    ):
        return InputError(f"The model's template takes no system message. Add --fold-system. It said: {message}")
    if status in (200, 408, 409, 425, 429) or (status >= 500 and not says(_TOO_LONG)):
        wait = _retry_after(headers.get("Retry-After"))
        return TransientError(f"HTTP {status}: {message}", overloaded=status in (429, 503), retry_after=wait)
    if "max_tokens" in sent and says(r"max_completion_tokens") and says(r"unsupported|not supported|instead"):
        return RejectedFieldError("max_tokens")
    if "n" in sent and says(r"(?<![\\\w])n\b|n_cmpl"):
        return RejectedFieldError("n")
    if status == 413 or says(_TOO_LONG):
        return UnitError(f"The prompt is too long for the model: {message}")
    if status == 404:
        return InputError(f"The server knows no model {sent['model']!r} at this address (HTTP 404): {message}")
    return InputError(f"The server refused the request (HTTP {status}): {message}")


_TOO_LONG = r"context.(length|size|window)|(prompt|input).{0,40}(too long|longer than)|too many tokens"


def _retry_after(header: str | None) -> float:
    if not header:
        return 0.0
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return 0.0
    return min(max(0.0, seconds), _MAX_RETRY_AFTER)


def _completion(choice: dict[str, Any], sent: dict[str, Any]) -> Completion:
    message, finish_reason = choice["message"], choice.get("finish_reason")
    if finish_reason in ("error", "abort"):
        raise TransientError(f"the reply ended with finish_reason {finish_reason!r}")
    content = message.get("content")
    if content is not None and not isinstance(content, str):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    if message.get("refusal"):
        content, finish_reason = str(message["refusal"]), "content_filter"
    thoughts = (message.get("reasoning"), message.get("reasoning_content"))
    reasoning = "\n".join(dict.fromkeys(str(thought) for thought in thoughts if thought))
    completion = Completion(content, finish_reason, sent, reasoning or None)
    if (logprobs := choice.get("logprobs")) is not None:
        first = (logprobs.get("content") or [{"top_logprobs": []}])[0]
        completion.top_logprobs = {entry["token"]: entry["logprob"] for entry in reversed(first["top_logprobs"])}
    return completion


def _add_usage(completions: list[Completion], body: dict[str, Any], sent: dict[str, Any]) -> None:
    usage = body.get("usage") or {}
    served = " ".join(str(part) for part in (body.get("model"), body.get("system_fingerprint")) if part)
    for completion in completions:
        completion.served = served or None
        if usage:
            completion.prompt_tokens = completion.completion_tokens = 0
    first = completions[0]
    first.prompt_tokens, first.completion_tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
    first.cached_tokens = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    cap = sent.get("max_tokens") or sent.get("max_completion_tokens")
    if cap and (first.completion_tokens or 0) > cap * len(completions):
        first.flags.append(OVER_TOKEN_CAP)
    characters = sum(len(message["content"]) for message in sent["messages"])
    if first.prompt_tokens and first.prompt_tokens * _MAX_CHARACTERS_PER_TOKEN < characters:
        first.flags.append(PROMPT_CUT)
