"""Client CPU and disk for the same deliberation in biasgraph and its peers, against one instant server.

./uvw run --with inspect-ai python perf/peers.py
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import server
from clients import CALLS_PER_ITEM, CLIENTS


def measure(name: str, url: str, items: int) -> tuple[float, float]:
    """Milliseconds of CPU a call, and bytes on disk for each byte of the replies."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(Path(__file__).with_name("clients.py")), name, url, str(items), folder]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        if ran.returncode:
            sys.exit(f"{name} failed:\n{ran.stderr}")
        stored = sum(file.stat().st_size for file in Path(folder, "measured").rglob("*"))
    assert server.statistics(url)["calls"] == (items + 3) * CALLS_PER_ITEM, f"{name} made other calls"
    calls = items * CALLS_PER_ITEM
    return float(ran.stdout.split()[-1]) * 1000 / calls, stored / (calls * server.REPLY_CHARACTERS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    options = parser.parse_args()
    with server.running() as url:
        rounds = [{name: measure(name, url, options.items) for name in options.clients} for _ in range(options.repeats)]
    medians = {
        name: [statistics.median(each[name][column] for each in rounds) for column in (0, 1)]
        for name in options.clients
    }
    last = options.clients[-1]
    print(f"| client | CPU a call | against {last} | on disk, against the replies' text |\n| --- | --- | --- | --- |")
    for name, (cpu, disk) in medians.items():
        print(f"| {name} | {cpu:.2f} ms | {cpu / medians[last][0]:.3f} | {disk:.1f} |")


if __name__ == "__main__":
    main()
