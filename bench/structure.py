"""The peers' times for structure.js, in milliseconds, as JSON."""

import json
import time

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from jax.experimental.jet import jet

jax.config.update("jax_enable_x64", True)
rng = np.random.default_rng(0)


def median(run, count):
    run()
    times = []
    for _ in range(count):
        start = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - start))
    return float(np.median(times))


def order_eight(f, x):
    compiled, series = jax.jit(lambda y, terms: jet(f, (y,), (terms,))), [x / k for k in range(1, 9)]
    return median(lambda: jax.block_until_ready(compiled(x, series)), 200)


line, unit = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(300, 300)), scipy.sparse.eye(300)
stencil = (scipy.sparse.kron(unit, line) + scipy.sparse.kron(line, unit)).tocsc()
w = [jnp.array(0.2 * rng.normal(size=shape), "float32") for shape in [(32, 64), (64, 64), (64, 1)]]
times = {
    "spsolve": median(lambda: scipy.sparse.linalg.spsolve(stencil, np.ones(90_000)), 3),
    "formula": order_eight(lambda x: jnp.tanh(jnp.exp(jnp.sin(x)) / (x * x + 1)), jnp.array(rng.random(10_000))),
    "network": order_eight(lambda x: jnp.tanh(jnp.tanh(x @ w[0]) @ w[1]) @ w[2], jnp.array(rng.normal(size=(256, 32)), "float32")),
}
print(json.dumps(times))
