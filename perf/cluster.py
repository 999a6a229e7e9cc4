"""Calls a second, and CPU and storage a call, with Postgres and with Ray workers, against an instant server.

python perf/cluster.py --items 400

It starts its own PostgreSQL and a two-node Ray cluster on loopback. Rates and CPU are taken between the server's
first fifth and last tenth of the calls, which leaves out starting and scoring.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import server
from clients import CALLS_PER_ITEM, bench_arguments

from support.postgres import Postgres
from support.ray_cluster import RayCluster, descendants, process

COLUMNS = ("calls/s", "driver ms", "workers ms", "Ray ms", "Postgres ms", "stored KB", "WAL KB", "load")


def cpu_seconds(processes) -> float:
    total = 0.0
    for each in processes:
        with suppress(Exception):  # It has just ended.
            total += sum(each.cpu_times()[:4])
    return total


def sample(driver: int, postgres: Postgres, cluster: RayCluster) -> Counter[str]:
    workers = cpu_seconds(each for node in cluster.workers() for each in node)
    return Counter(
        {
            "seconds": time.monotonic(),
            "driver ms": cpu_seconds([process(driver)]),
            "workers ms": workers,
            "Ray ms": cpu_seconds(descendants(process(cluster.raylets[0]).ppid())) - workers,
            "Postgres ms": cpu_seconds([process(postgres.process.pid), *descendants(postgres.process.pid)]),
        }
    )


def written(postgres: Postgres) -> tuple[float, float]:
    ((size, log),) = postgres.query("SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'")
    return float(size), float(log)


def measure(flags: list[str], items: int, url: str, postgres: Postgres, cluster: RayCluster) -> dict[str, float]:
    total, calls, marks, before = items * CALLS_PER_ITEM, 0, [], written(postgres)
    with tempfile.TemporaryDirectory() as folder:
        command = [
            Path(sys.executable).with_name("biasgraph"),
            *bench_arguments(Path(folder), "mpt", items, url),
            *flags,
        ]
        server.statistics(url)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, env=os.environ | cluster.environment, **quiet) as driver:
            for share in (0.2, 0.9):
                while calls < share * total and driver.poll() is None:
                    time.sleep(0.05)
                    calls += server.statistics(url)["calls"]
                marks.append(sample(driver.pid, postgres, cluster))
                calls += server.statistics(url)["calls"]
                marks[-1]["calls"] = calls
            said = driver.communicate()[1]
        if driver.returncode:
            sys.exit(said)
        in_folder = sum(file.stat().st_size for file in Path(folder, "mpt").glob("run.db*"))
    spent, after = marks[1] - marks[0], written(postgres)
    print(f"{spent['calls']} calls in {spent['seconds']:.1f} s", file=sys.stderr)
    return {name: 1000 * spent[name] / spent["calls"] for name in COLUMNS if name.endswith(" ms")} | {
        "calls/s": spent["calls"] / spent["seconds"],
        "stored KB": (in_folder or after[0] - before[0]) / total / 1000,
        "WAL KB": (after[1] - before[1]) / total / 1000,
        "load": os.getloadavg()[0],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with Postgres() as postgres, RayCluster() as cluster, server.running() as url:
        store, ray = ["--store", postgres.with_password], ["--ray", cluster.address, "--workers"]
        setups = {
            "one process, SQLite": [],
            "one process, Postgres": store,
            "1 worker, Postgres": [*store, *ray, "1"],
            "2 workers, Postgres": [*store, *ray, "2"],
            "2 workers, SQLite": [*ray, "2"],
        }
        rounds = [
            {name: measure(flags, options.items, url, postgres, cluster) for name, flags in setups.items()}
            for _ in range(options.repeats)
        ]
    print(f"| | {' | '.join(COLUMNS)} |\n|{' --- |' * (len(COLUMNS) + 1)}")
    for name in setups:
        medians = (statistics.median(each[name][column] for each in rounds) for column in COLUMNS)
        print(f"| {name} | {' | '.join(f'{value:.0f}' if value >= 50 else f'{value:.2f}' for value in medians)} |")


if __name__ == "__main__":
    main()
