"""One workload in JAX, driven by prepare.js: each line of input is a JSON call of a method of Program."""

import base64
import json
import re
import resource
import sys
import time
from functools import partial
from pathlib import Path

import jax
import numpy as np

import models


def upload(arrays):
    def decode(array):
        return np.frombuffer(base64.b64decode(array["bytes"]), array["dtype"]).reshape(array["shape"])

    return jax.block_until_ready({name: jax.device_put(decode(array)) for name, array in arrays.items()})


class Program:
    def load(self, job):
        jax.config.update("jax_enable_x64", job["dtype"] == "float64")
        self.params, self.data = upload(job["params"]), upload(job["data"])
        self.names = list(job["params"])
        self.has_gradient = job["mode"] == "gradient"
        f = partial(getattr(models, job["model"]), sizes=job["sizes"])
        f = jax.value_and_grad(f) if self.has_gradient else f
        self.run = f if job["kind"] == "eager" else jax.jit(f)

    def time(self, calls):
        start = time.perf_counter()
        for _ in range(calls):
            self.result = self.run(self.params, self.data)
            # jax.block_until_ready adds microseconds that the smallest workloads would show.
            for leaf in jax.tree.leaves(self.result):
                leaf.block_until_ready()
        return 1000 * (time.perf_counter() - start)

    def read(self):
        outputs = [self.result[0], *(self.result[1][name] for name in self.names)] if self.has_gradient else [self.result]
        return [{"dtype": x.dtype.name, "bytes": base64.b64encode(np.asarray(x).tobytes()).decode()} for x in outputs]

    def peak_bytes(self):
        status = Path("/proc/self/status")
        if status.exists() and (peak := re.search(r"VmHWM:\s*(\d+)", status.read_text())):
            return 1024 * int(peak[1])
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


program = Program()
for line in sys.stdin:
    method, *arguments = json.loads(line)
    print(json.dumps(getattr(program, method)(*arguments)), flush=True)
