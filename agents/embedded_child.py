"""Runs llama.cpp's server until standard input closes, which it does however the parent ends."""

import json
import os
import sys


def main() -> None:
    options = json.loads(sys.stdin.readline())
    # Standard output carries the address alone, so the server's own chatter goes to the log.
    to_parent = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = options["path"]
    params.model_alias = {options["name"]}
    params.api_keys = [options["key"]] if options["key"] else []
    params.port = options["port"] or 0
    params.hostnames = ["127.0.0.1"]
    params.n_parallel = options["slots"]
    params.n_ctx = options["slots"] * options["context"]
    params.cache_ram_mib = 512
    params.verbosity = 1
    if threads := int(os.environ.get("BIASGRAPH_THREADS", 0)):
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    server = xllamacpp.Server(params)
    print(server.listening_address, file=to_parent, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
