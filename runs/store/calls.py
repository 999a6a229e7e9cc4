"""A unit's calls as rows of the store."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import orjson
import zstandard

from ...errors import InputError
from ...models.messages import IN_CONVERSATION, Completion
from ..unit import Call
from .database import Row

_CALL_FIELDS = ("number", "node", "visit", "speaker", "sample", "round", "stage", "status", "answer", "at")
_REPLY_FIELDS = (
    "reasoning",
    "finish_reason",
    "prompt_tokens",
    "cached_tokens",
    "completion_tokens",
    "seconds",
    "served",
)
_NAMES = (*_CALL_FIELDS, "request", "reply", *_REPLY_FIELDS, "top_logprobs", "flags")
_RECENT_BYTES = 4096
# Each request sets up its own hash table, which at the default size takes longer than the compression.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(1, hash_log=12, write_checksum=True)
COLUMNS = ", ".join(_NAMES)
_call_values, _reply_values = attrgetter(*_CALL_FIELDS), attrgetter(*_REPLY_FIELDS)


class DamagedCallsError(InputError):
    """A stored request no longer fits the replies that it was stored against."""


class CallLog:
    """The calls of one unit, in the order stored.

    A deliberation's requests mostly repeat earlier ones and their replies. So each is stored as a
    Zstandard frame whose raw dictionary is all earlier replies and the previous request. Its checksum
    keeps a changed reply from passing unseen into the requests that quote it.
    """

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.calls: list[Call] = []
        self._replies, self._previous = b"", b""
        self._last_of: dict[str, bytes] = {}
        for row in rows:
            self._read(dict(zip(_NAMES, row, strict=True)))

    def append(self, call: Call) -> Row:
        completion, call.number = call.completion, len(self.calls)
        request = orjson.dumps(completion.sent)
        dictionary = self._dictionary(call.speaker, completion.flags)
        packed = zstandard.ZstdCompressor(compression_params=_COMPRESSION, dict_data=dictionary).compress(request)
        self._remember(call, request)
        logprobs = None if completion.top_logprobs is None else orjson.dumps(completion.top_logprobs).decode()
        flags = " ".join(dict.fromkeys(completion.flags))
        return (*_call_values(call), packed, completion.content, *_reply_values(completion), logprobs, flags)

    def _read(self, row: Mapping[str, Any]) -> None:
        try:
            dictionary = self._dictionary(row["speaker"], row["flags"].split())
            request = zstandard.ZstdDecompressor(dict_data=dictionary).decompress(row["request"])
            sent = orjson.loads(request)
        except (zstandard.ZstdError, orjson.JSONDecodeError):
            raise DamagedCallsError(
                f"The run is damaged: a unit's call {row['number']}, or one before it, was changed after it was stored."
            ) from None
        completion = Completion(row["reply"], sent=sent, **{name: row[name] for name in _REPLY_FIELDS})
        completion.top_logprobs = row["top_logprobs"] and orjson.loads(row["top_logprobs"])
        completion.flags = row["flags"].split()
        self._remember(Call(completion=completion, **{name: row[name] for name in _CALL_FIELDS}), request)

    def _dictionary(self, speaker: str, flags: Sequence[str]) -> zstandard.ZstdCompressionDict | None:
        if not self.calls:
            return None
        content = self._replies + self._previous
        if IN_CONVERSATION in flags:
            content = self._last_of.get(speaker, b"") + self._replies[-_RECENT_BYTES:]
        return zstandard.ZstdCompressionDict(content, zstandard.DICT_TYPE_RAWCONTENT)

    def _remember(self, call: Call, request: bytes) -> None:
        self.calls.append(call)
        self._replies += orjson.dumps(call.completion.content)
        self._previous = self._last_of[call.speaker] = request
