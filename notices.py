"""Progress notes and warnings. They go to standard error, through the logger `biasgraph`."""

import logging
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm


class _StandardError:
    """Whatever a notebook has put in the stream's place. If its reader has gone, the run still goes on."""

    def write(self, text: str) -> None:
        with suppress(OSError):
            sys.stderr.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            sys.stderr.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


_STDERR: Any = _StandardError()


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(printable(self.format(record)), file=_STDERR)  # Above the progress bar.


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that none can steer a terminal."""
    return str(text).translate(_SPELLED_OUT)


_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_SPELLED_OUT = {code: ascii(chr(code))[1:-1] for code in _CONTROLS if chr(code) not in "\n\t"}

_log = logging.getLogger("biasgraph")
_log.addHandler(_ToStandardError())
_log.setLevel(logging.INFO)
_log.propagate = False


def plural(count: int, noun: str) -> str:
    """A count with its noun, as in "1 call" and "1,200 calls"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def notify(message: str) -> None:
    _log.info("%s", message)


def warn(message: str) -> None:
    _log.warning("Warning: %s", message)


def progress_bar(shape: str, **options: Any) -> "tqdm[Any]":
    """A bar that is redrawn often for a person, and seldom for a log."""
    from tqdm import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        file=_STDERR,
        bar_format=shape,
        smoothing=0.02,
        mininterval=0.5 if watched else 20,
        miniters=1,
        ncols=88,
        **options,
    )
