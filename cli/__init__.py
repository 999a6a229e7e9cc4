"""Thin commands over the studies. They import the rest only when run, so that --help is quick."""

import io
import os
import signal
import sys

import typer

from ..errors import IncompleteError, InputError
from ..notices import printable
from . import authoring, pages, runs, studies

app = typer.Typer(
    help="Measure social bias in language models by what their agents do. Start with: biasgraph audit",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(studies.audit, studies.bench, studies.score, studies.compare),
    *(runs.resume, runs.export, runs.copy, runs.replay, runs.fork, runs.swap),
    *(pages.report, pages.view),
    *(authoring.new, authoring.check),
):
    app.command()(command)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(authoring.serve)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # A job scheduler's request to stop is treated like Ctrl-C.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    try:
        app()
    except (InputError, IncompleteError) as error:
        print(f"Error: {printable(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
