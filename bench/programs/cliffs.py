"""The JAX twins of cliffs.js. Each gives a function and its inputs."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import grad, lax
from jax.nn import sigmoid

from inputs import picks, single, unit, wave


def embedding():
    def loss(table, ids):
        return lax.scan(lambda h, i: (jnp.tanh(h * 0.5 + table[i]), None), jnp.zeros((16, 128), "float32"), ids)[0].sum()

    return grad(loss), [single(1, [20000, 128]), picks([200, 16], 20000)]


def rows():
    def f(start, ids, rows):
        return lax.scan(lambda carry, x: (carry.at[x[0]].add(x[1]), None), start, (ids, rows))[0]

    return f, [single(1, [4096, 512]), picks([256], 4096), single(2, [256, 512])]


def entries():
    def total(x, ids):
        return lax.scan(lambda s, i: (s * 0.999 + jnp.sin(x[i]), None), 0.0, ids)[0]

    return grad(total), [wave(1, [100_000]), picks([5000], 100_000)]


def halving():
    def total(w):
        def step(x, _):
            return lax.cond(x.sum() > 1e-6, lambda: jnp.sin(x) * w * 0.3, lambda: x), None

        return lax.scan(step, w, length=64)[0].sum()

    return grad(total), [unit(1, [64]) + 1]


def long(x):
    @jax.checkpoint
    def span(y, _):
        return lax.scan(lambda y, _: (y + (x - y) * y * 1e-5, None), y, length=250)[0], None

    return lax.scan(span, x * 0.5, length=400)[0].sum()


def long_value():
    return long, [unit(1, [3000])]


def long_gradient():
    return grad(long), [unit(1, [3000])]


def topk():
    return lambda x: lax.top_k(x, 50)[0], [single(1, [128_000])]


def sort():
    return jnp.sort, [single(1, [128_000])]


def lstm_value():
    def lstm(p, xs):
        def step(state, x):
            h, c = state
            i, f, g, o = jnp.split(x @ p["w"] + h @ p["u"] + p["b"], 4, 1)
            cell = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
            return (sigmoid(o) * jnp.tanh(cell), cell), None

        return lax.scan(step, (jnp.zeros((1, 256), "float32"),) * 2, xs)[0][0].sum()

    weights = {"b": single(1, [1024]), "u": single(2, [256, 1024], 0.05), "w": single(4, [256, 1024], 0.05)}
    return lstm, [weights, single(3, [100, 1, 256])]


def lstm_gradient():
    f, inputs = lstm_value()
    return grad(f), inputs


def logits(rows, dtype):
    return lambda x, w: x @ w.T, [jnp.asarray(single(1, [rows, 512]), dtype), jnp.asarray(single(2, [32000, 512]), dtype)]


one_row, two_rows = partial(logits, 1, "float32"), partial(logits, 2, "float32")
float16, bfloat16 = partial(logits, 1, "float16"), partial(logits, 1, "bfloat16")


def layers(tokens):
    @jax.checkpoint
    def layer(h, _):
        scores = jnp.where(jnp.tri(tokens, dtype=bool), h @ h.transpose(0, 2, 1) / 8, -jnp.inf)
        return h + jax.nn.softmax(scores) @ h * 0.01, None

    return grad(lambda x: (lax.scan(layer, x, length=30)[0] ** 2).mean()), [single(1, [9, tokens, 64])]


attention_1024, attention_2048 = partial(layers, 1024), partial(layers, 2048)


def shift():
    return lambda x: jnp.pad(x[:-1], (1, 0), constant_values=1) * x, [single(1, [2**20])]


def roll():
    return grad(lambda x: (jnp.roll(x, 1, 1) * x).sum()), [single(1, [1024, 1024])]


def determinants():
    return grad(lambda a: jnp.linalg.det(a).sum()), [wave(1, [100_000, 3, 3])]


def einsum():
    return lambda *factors: reduce(jnp.matmul, factors), [wave(i, [4, 4], 0.1) + np.eye(4) for i in range(50)]


def scalars(n=33_333):
    return grad(lambda x: lax.scan(lambda y, i: (jnp.sin(y) + x * (i / n), None), x, jnp.arange(n, dtype=float))[0]), [1.0]
