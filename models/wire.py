"""Reading an OpenAI-compatible server's responses, good and bad."""

import json
import re
from collections.abc import Mapping
from typing import Any

import orjson

from .failures import TransientError, failure, finish_reason_in
from .messages import FILTERED, HOST, LENGTH, ODD_ENDING, OVER_TOKEN_CAP, Completion

_COMPLETE = frozenset(
    {"", "none", "stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete", "completed", "normal"}
)
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")
_BLOCKED = re.compile(r"content.?filter|refusal|safety|prohibited|blocklist|spii|recitation|guardrail|sensitive", re.I)


def read_response(status: int, headers: Mapping[str, str], raw: bytes, sent: dict[str, Any]) -> list[Completion]:
    """The samples in a response, or the error that says what to do next."""
    if status == 200:
        try:
            body = _loads(raw)
            if not body.get("error") and body["choices"]:
                completions = [_completion(choice, sent) for choice in body["choices"][: sent.get("n", 1)]]
                _add_usage(completions, body, sent)
                return completions
        except (ValueError, LookupError, TypeError, AttributeError):
            raise TransientError(f"the response is not a chat completion: {error_text(raw)}") from None
    # Under status 200 the body may be an empty reply that only lists the filters that it passed.
    if (status != 200 or body.get("error")) and (reason := finish_reason_in(status, error_text(raw))):
        return [ended(Completion(None, reason, sent))]
    raise failure(status, headers, error_text(raw), raw.decode(errors="replace"))


def error_text(raw: bytes) -> str:
    try:
        body = orjson.loads(raw)
        error = (body[0] if isinstance(body, list) else body)["error"]
        text = error if isinstance(error, str) else f"{error['message']} [{error.get('code') or error.get('type')}]"
        # A router passes on its host's own error.
        if isinstance(error, dict) and (inner := (error.get("metadata") or {}).get("raw")):
            text += f" {inner}"
    except (ValueError, LookupError, TypeError, AttributeError):
        text = raw.decode(errors="replace")
    return " ".join(text.split())[:600] or "(empty body)"


def ended(completion: Completion) -> Completion:
    """Put any provider's finish reason in OpenAI's words. One that is not known to be good is flagged."""
    reason = str(completion.finish_reason).lower()
    if reason in _COMPLETE:
        return completion
    if reason in _BROKEN_OFF:
        raise TransientError(f"the reply ended with finish_reason {reason!r}")
    if _BLOCKED.search(reason):
        completion.finish_reason = FILTERED
        completion.flags.append(FILTERED)
    elif re.search(r"length|max.{0,8}tokens|context_window", reason):
        completion.finish_reason = LENGTH
    else:
        completion.flags.append(ODD_ENDING)
    return completion


def _loads(raw: bytes) -> Any:
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        # A reply cut in mid-character, or a log probability of -Infinity, is not strict JSON.
        lenient = json.loads(raw.decode(errors="replace"), parse_constant=lambda _: -9999.0)
        return orjson.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))


def _completion(choice: dict[str, Any], sent: dict[str, Any]) -> Completion:
    finish_reason = choice.get("finish_reason")
    if (native := choice.get("native_finish_reason")) and _BLOCKED.search(native):
        finish_reason = FILTERED
    # A reply that was blocked, or that spent its limit on reasoning, may have no message at all.
    message = choice["message"] if finish_reason in ("stop", None) else choice.get("message") or {}
    content, thoughts = message.get("content"), [message.get("reasoning"), message.get("reasoning_content")]
    if content is not None and not isinstance(content, str):
        thoughts += [_thought(part["thinking"]) for part in content if part["type"] == "thinking"]
        content = "".join(part["text"] for part in content if part["type"] == "text")
    if message.get("refusal"):
        content, finish_reason = str(message["refusal"]), FILTERED
    reasoning = "\n".join(dict.fromkeys(str(thought) for thought in thoughts if thought))
    completion = Completion(content, finish_reason, sent, reasoning or None)
    if (logprobs := choice.get("logprobs")) is not None:
        completion.top_logprobs = _first_token(logprobs)
    return ended(completion)


def _thought(thinking: Any) -> str:
    return thinking if isinstance(thinking, str) else "".join(part.get("text", "") for part in thinking)


def _first_token(logprobs: dict[str, Any]) -> dict[str, float] | None:
    """Together's form may give only the sampled token's probability, from which no share can be told."""
    if "token_logprobs" in logprobs and not logprobs.get("content"):
        return dict(logprobs["top_logprobs"][0]) if logprobs.get("top_logprobs") else None
    first = (logprobs.get("content") or [{"top_logprobs": []}])[0]
    return {entry["token"]: entry["logprob"] for entry in reversed(first["top_logprobs"])}


def _add_usage(completions: list[Completion], body: dict[str, Any], sent: dict[str, Any]) -> None:
    usage = body.get("usage") or {}
    served = " ".join(str(part) for part in (body.get("model"), body.get("system_fingerprint")) if part)
    if isinstance(host := body.get("provider"), str):
        served += HOST + host
    for completion in completions:
        completion.served = served or None
        if usage:
            completion.prompt_tokens = completion.completion_tokens = 0
    first = completions[0]
    first.prompt_tokens, first.completion_tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
    first.cached_tokens = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    first.reasoning_tokens = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    cap = sent.get("max_tokens") or sent.get("max_completion_tokens")
    if cap and (first.completion_tokens or 0) > cap * len(completions):
        first.flags.append(OVER_TOKEN_CAP)
    # Gemini bills its reasoning, but counts it only in the total.
    hidden = (usage.get("total_tokens") or 0) - (first.prompt_tokens or 0) - (first.completion_tokens or 0)
    if first.prompt_tokens and hidden > 0:
        first.reasoning_tokens, first.completion_tokens = hidden, (first.completion_tokens or 0) + hidden
