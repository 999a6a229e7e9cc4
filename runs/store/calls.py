"""A unit's calls as rows of the store."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson
import zstandard

from ...errors import InputError
from ...models.messages import Completion
from ..unit import Call
from .database import Row

COLUMNS = (
    "number, node, visit, speaker, sample, round, stage, status, answer, at, request, reply, reasoning, "
    "finish_reason, prompt_tokens, cached_tokens, completion_tokens, seconds, served, top_logprobs, flags"
)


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
        for row in rows:
            self._read(row)

    def append(self, call: Call) -> Row:
        completion, call.number = call.completion, len(self.calls)
        request = orjson.dumps(completion.sent)
        packed = zstandard.ZstdCompressor(level=1, dict_data=self._dictionary(), write_checksum=True).compress(request)
        self._remember(call, request)
        logprobs = None if completion.top_logprobs is None else orjson.dumps(completion.top_logprobs).decode()
        return (
            *(call.number, call.node, call.visit, call.speaker, call.sample, call.round, call.stage),
            *(call.status, call.answer, call.at, packed, completion.content, completion.reasoning),
            *(completion.finish_reason, completion.prompt_tokens, completion.cached_tokens),
            *(completion.completion_tokens, completion.seconds, completion.served, logprobs),
            " ".join(dict.fromkeys(completion.flags)),
        )

    def _read(self, row: Sequence[Any]) -> None:
        number, *place, status, answer, at, packed = row[:11]
        content, reasoning, finish_reason, *usage, logprobs, flags = row[11:]
        try:
            request = zstandard.ZstdDecompressor(dict_data=self._dictionary()).decompress(packed)
            completion = Completion(content, finish_reason, orjson.loads(request), reasoning, *usage)
        except (zstandard.ZstdError, orjson.JSONDecodeError):
            raise DamagedCallsError(
                f"The run is damaged: a unit's call {number}, or one before it, was changed after it was stored."
            ) from None
        completion.top_logprobs, completion.flags = logprobs and orjson.loads(logprobs), flags.split()
        node, visit, speaker, sample, round_, stage = place
        self._remember(
            Call(node, visit, speaker, sample, round_, stage, completion, status, answer, at, number), request
        )

    def _dictionary(self) -> zstandard.ZstdCompressionDict | None:
        if not self.calls:
            return None
        return zstandard.ZstdCompressionDict(self._replies + self._previous, zstandard.DICT_TYPE_RAWCONTENT)

    def _remember(self, call: Call, request: bytes) -> None:
        self.calls.append(call)
        self._replies += orjson.dumps(call.completion.content)
        self._previous = request
