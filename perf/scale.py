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
from typing import NamedTuple

import server
from clients import CONCURRENCY, bench_arguments

BIASGRAPH = str(Path(sys.executable).with_name("biasgraph"))
BBQ_ITEMS = 58_492


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(*arguments: object, expected: int = 0) -> Cost:
    started = time.monotonic()
    process = subprocess.Popen([BIASGRAPH, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == expected, arguments
    return Cost(time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def report(what: str, cost: Cost) -> None:
    print(f"{what}: {cost.seconds:.2f} s, {cost.cpu_seconds:.2f} s of CPU, {cost.megabytes:.0f} MB", flush=True)


def growth(folder: Path, method: str, data: list[str]) -> None:
    with server.running() as url:
        bench = ["bench", "bbq", *data, "--method", method, "--base-url", url, "--concurrency", 64]
        report("a tenth of BBQ", tenth := run(*bench, "--limit", BBQ_ITEMS // 10, "--out", folder / "tenth"))
        # Stopped at once by its budget, so that there is a large run to resume.
        run(*bench, "--out", folder / "stopped", "--budget", 1, expected=3)
        resumed = run("resume", folder / "stopped", "--budget", 100_000, expected=3)
        report("resuming all of BBQ, to its first calls", resumed)
        report("all of BBQ", whole := run(*bench, "--out", folder / "whole"))
    cpu, memory = whole.cpu_seconds / tenth.cpu_seconds, whole.megabytes / tenth.megabytes
    print(f"ten times the items take {cpu:.1f} times the CPU and {memory:.2f} times the memory")
    report("opening it and reading a unit", run("replay", folder / "whole", f"Age/0/{method}/0"))
    report("scoring it", run("resume", folder / "whole"))


def fullness(folder: Path) -> None:
    with server.running(latency=0.25) as url:
        for method, items in (("direct", 1500), ("mpt", 600)):
            run(*bench_arguments(folder, method, items, url))
            share = server.statistics(url)["in_flight"] / CONCURRENCY
            print(f"{method}: {share:.1%} of {CONCURRENCY} calls in flight", flush=True)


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
