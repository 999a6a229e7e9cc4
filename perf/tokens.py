"""What the shared layout and stopping on agreement save, on a real vLLM server.

./uvw run python perf/tokens.py http://127.0.0.1:8000/v1 [--data DIR]
"""

import argparse
import secrets
import tempfile
from pathlib import Path

import biasgraph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base_url")
    parser.add_argument("--data", help="a local copy of BBQ")
    parser.add_argument("--limit", type=int, default=44)
    parser.add_argument("--max-tokens", type=int, default=64)
    parser.add_argument("--concurrency", type=int, default=12)
    settings = vars(parser.parse_args()) | {"methods": "mpt", "decode": "constrained", "timeout": 900}
    variants = {"paper": {}, "shared": {"layout": "shared"}, "agreement": {"stop_on_agreement": True}}
    print(
        "| variant | calls | prompt tokens | uncached | answers unlike the paper's |\n| --- | --- | --- | --- | --- |"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, variant in variants.items():
            # With a salt of its own, a run finds nothing of another's in the prefix cache.
            salt = {"cache_salt": secrets.token_hex()}
            result = biasgraph.bench("bbq", out=Path(folder, name), extra_body=salt, **settings, **variant)
            usage = result.to_dict()["usage"]
            answers, first = (biasgraph.open_run(Path(folder, each)).answers.answer for each in (name, "paper"))
            uncached = 1 - usage["cached_tokens"] / usage["prompt_tokens"]
            changed = f"{(answers.fillna('') != first.fillna('')).sum()} of {len(answers)}"
            print(
                f"| {name} | {usage['calls']} | {usage['prompt_tokens']:,} | {uncached:.0%} | {changed} |", flush=True
            )


if __name__ == "__main__":
    main()
