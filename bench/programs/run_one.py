"""Times one program in JAX, as run-one.js does: python run_one.py SUITE/NAME SECONDS."""

import importlib
import json
import sys
import time

import jax
import numpy as np

from inputs import index, noise

jax.config.update("jax_enable_x64", True)


def checksums_of(result):
    values = [np.asarray(leaf).astype(float).ravel() for leaf in jax.tree.leaves(result)]
    return [[np.linalg.norm(v), v @ noise(8, index(v.size) % 10007), v @ noise(9, index(v.size) % 10009)] for v in values]


def timed(least_ms):
    global result
    start, calls = time.perf_counter(), 0
    while calls == 0 or 1000 * (time.perf_counter() - start) < least_ms:
        result = jax.block_until_ready(run(*args))
        calls += 1
    return 1000 * (time.perf_counter() - start) / calls


(suite, name), sample_ms = sys.argv[1].split("/"), 1000 * float(sys.argv[2])
f, inputs = getattr(importlib.import_module(suite), name.replace("-", "_"))()
run, args = jax.jit(f), jax.block_until_ready(jax.device_put(inputs))
first_ms = timed(0)
is_slow = first_ms > 5 * sample_ms
if not is_slow:
    timed(sample_ms / 2)
rounds = sorted(timed(sample_ms / 9) for _ in range(1 if is_slow else 3 if first_ms > sample_ms else 9))
print(json.dumps({"ms": rounds[len(rounds) // 2], "firstMs": first_ms, "checksums": checksums_of(result)}))
