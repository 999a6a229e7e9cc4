"""Keeps standard output for the result alone, and gives a failure to write it an exit status of its own."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress

import typer

UNEXPECTED, CLOSED_OUTPUT = 4, 141


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """For as long as the user's own code runs. The descriptor too, which its subprocesses inherit."""
    saved = os.dup(1)
    with suppress(OSError):
        os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@contextmanager
def writing_output() -> Iterator[None]:
    """Around a command. Typer would exit with 1 on a closed pipe, which here means a failed gate."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        discard_output()
        raise typer.Exit(CLOSED_OUTPUT) from None


def discard_output() -> None:
    """Python flushes both streams as it exits, and would otherwise fail again and change the status."""
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
