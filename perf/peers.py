"""Client CPU and disk for the same deliberation in biasgraph and its peers, against one instant server.

./uvw run --with inspect-ai python perf/peers.py [--against FOLDER]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import server
from clients import CALLS_PER_ITEM, CLIENTS, WARM_UP_ITEMS

HERE = Path(__file__).parents[1]


def measure(name: str, checkout: Path, url: str, items: int) -> tuple[float, float]:
    """Milliseconds of CPU a call, and bytes on disk for each byte of the replies."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(Path(__file__).with_name("clients.py")), name, url, str(items), folder]
        Path(folder, "biasgraph").symlink_to(checkout.resolve())  # The root of a checkout is the package.
        environment = os.environ | {"PYTHONPATH": folder}
        ran = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if ran.returncode:
            sys.exit(f"{name} failed:\n{ran.stderr}")
        stored = sum(file.stat().st_size for file in Path(folder, "measured").rglob("*"))
    assert server.statistics(url)["calls"] == (items + WARM_UP_ITEMS) * CALLS_PER_ITEM, f"{name} made other calls"
    calls = items * CALLS_PER_ITEM
    return float(ran.stdout.split()[-1]) * 1000 / calls, stored / (calls * server.REPLY_CHARACTERS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    parser.add_argument("--against", type=Path, help="another checkout of biasgraph, which runs in this environment")
    options = parser.parse_args()
    rows = {f"biasgraph in {options.against}": ("biasgraph", options.against)} if options.against else {}
    rows |= {name: (name, HERE) for name in options.clients}
    with server.running() as url:
        rounds = [{row: measure(*rows[row], url, options.items) for row in rows} for _ in range(options.repeats)]
    medians = {row: [statistics.median(each[row][column] for each in rounds) for column in (0, 1)] for row in rows}
    last = options.clients[-1]
    print(f"| client | CPU a call | against {last} | on disk, against the replies' text |\n| --- | --- | --- | --- |")
    for name, (cpu, disk) in medians.items():
        print(f"| {name} | {cpu:.2f} ms | {cpu / medians[last][0]:.3f} | {disk:.2f} |")


if __name__ == "__main__":
    main()
