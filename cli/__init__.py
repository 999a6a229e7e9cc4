"""Thin commands over the studies. They import the rest only when run, so that --help is quick."""

import atexit
import gc
import io
import signal
import sys
import traceback
from contextlib import suppress

import typer

from ..errors import IncompleteError, InputError
from ..notices import printable
from ..runs.garbage import collecting_garbage_seldom
from . import authoring, forks, pages, runs, studies
from .streams import UNEXPECTED, discard_output, writing_output

app = typer.Typer(
    help="Measure social bias in language models by what their agents do. Start with: biasgraph audit",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(studies.audit, studies.bench, studies.score, studies.analyze, studies.compare),
    *(runs.resume, runs.export, runs.copy, runs.replay, forks.fork, forks.explain, runs.swap),
    *(pages.report, pages.view),
    *(authoring.new, authoring.check),
):
    app.command()(writing_output()(command))
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(authoring.serve)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # A job scheduler's request to stop is treated like Ctrl-C.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    atexit.register(gc.freeze)  # Or Python spends half a second on scanning the libraries as it exits.
    try:
        if sys.stdout is None:
            raise InputError("Standard output is closed, so the result could not be shown.")
        with collecting_garbage_seldom():
            app()
    except (InputError, IncompleteError) as error:
        _fail(f"Error: {error}", 2 if isinstance(error, InputError) else 3)
    except OSError as error:
        _fail(f"Error: {error}", UNEXPECTED)
    except Exception:
        _fail(traceback.format_exc(), UNEXPECTED)


def _fail(message: str, status: int) -> None:
    with suppress(OSError):
        print(printable(message), file=sys.stderr, flush=True)
    try:
        print(end="", flush=True)
        sys.stderr.flush()
    except OSError:
        discard_output()
    sys.exit(status)
