"""Writes jax.json, the draws that random.test.ts expects. Run it from this folder."""

import json

import jax
import jax.numpy as jnp
from jax import random

jax.config.update("jax_enable_x64", True)

LOGITS = jnp.array([[0.5, -1, 2], [1, 1, 0]], jnp.float32)


def draws(seed):
    key = random.PRNGKey(seed)
    results = {
        "key": key,
        "split": random.split(key, 3),
        "foldIn": random.fold_in(key, 4000000000),
        **{f"uniform {t}": random.uniform(key, (3, 3), t) for t in ("float32", "float64", "float16", "bfloat16")},
        **{f"normal {t}": random.normal(key, (9,), t) for t in ("float32", "float64")},
        "bounded": random.uniform(key, (5,), "float32", -2, 3),
        "bernoulli": random.bernoulli(key, jnp.float32(0.3), (11,)),
        "randint": random.randint(key, (9,), -3, 1000, "int32"),
        "wide randint": random.randint(key, (5,), -(2**31), 2**31 - 1, "int32"),
        "categorical": random.categorical(key, LOGITS, shape=(5, 2)),
        "categorical axis": random.categorical(key, LOGITS, 0, (4, 3)),
        "permutation": random.permutation(key, 11),
        "long permutation": random.permutation(key, 5000)[:6],
    }
    return {name: value.astype("float64").ravel().tolist() for name, value in results.items()}


with open("jax.json", "w") as file:
    json.dump({seed: draws(seed) for seed in (0, 42, -7, 2**45 + 3)}, file)
