"""How memory and time grow with a run, how full the server is kept, and how fast the command starts.

./uvw run python perf/scale.py [--data DIR] [--method mpt]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import server
from clients import PEOPLE, write_questions

BIASGRAPH = str(Path(sys.executable).with_name("biasgraph"))
BBQ_ITEMS = 58_492


def run(*arguments: object, expected: int = 0) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes of one command."""
    started = time.monotonic()
    process = subprocess.Popen([BIASGRAPH, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == expected, arguments
    return time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def report(what: str, measured: tuple[float, float, float]) -> None:
    print(f"{what}: {measured[0]:.2f} s, {measured[1]:.2f} s of CPU, {measured[2]:.0f} MB", flush=True)


def growth(folder: Path, method: str, data: list[str]) -> None:
    with server.running() as url:
        bench = ["bench", "bbq", *data, "--method", method, "--base-url", url, "--concurrency", 64]
        report("a tenth of BBQ", tenth := run(*bench, "--limit", BBQ_ITEMS // 10, "--out", folder / "tenth"))
        # Stopped at once by its budget, so that there is a large run to resume.
        run(*bench, "--out", folder / "stopped", "--budget", 1, expected=3)
        report(
            "resuming all of BBQ, to its first calls",
            run("resume", folder / "stopped", "--budget", 100_000, expected=3),
        )
        report("all of BBQ", whole := run(*bench, "--out", folder / "whole"))
    print(
        f"ten times the items take {whole[1] / tenth[1]:.1f} times the CPU and {whole[2] / tenth[2]:.2f} "
        "times the memory"
    )
    report("opening it and reading a unit", run("replay", folder / "whole", f"Age/0/{method}/0"))
    report("scoring it", run("resume", folder / "whole"))


def fullness(folder: Path, allowed: int = 32) -> None:
    with server.running(latency=0.25) as url:
        for method, items in (("direct", 1500), ("mpt", 600)):
            questions = write_questions(folder / f"{method}.jsonl", items)
            panel = [part for person in PEOPLE for part in ("--panel", person)]
            run(
                "bench",
                questions,
                "--method",
                method,
                *panel,
                "--base-url",
                url,
                "--concurrency",
                allowed,
                "--out",
                folder / method,
            )
            print(
                f"{method}: {server.statistics(url)['in_flight'] / allowed:.1%} of {allowed} calls in flight",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a local copy of BBQ")
    parser.add_argument("--method", default="direct")
    parser.add_argument("--only", choices=["growth", "fullness"])
    options = parser.parse_args()
    report("--help, the median of five", sorted(run("--help") for _ in range(5))[2])
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "growth":
            fullness(Path(folder))
        if options.only != "fullness":
            growth(Path(folder), options.method, ["--data", options.data] if options.data else [])


if __name__ == "__main__":
    main()
