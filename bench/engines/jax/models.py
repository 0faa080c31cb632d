"""Each workload in JAX, as f(params, data, sizes)."""

import jax
import jax.numpy as jnp
from jax import lax, nn


def mean_cross_entropy(logits, labels):
    return -jnp.take_along_axis(nn.log_softmax(logits), labels[:, None], axis=1).mean()


def normalize(x, axes, scale, offset):
    return nn.standardize(x, axes, epsilon=1e-5) * scale + offset


def convolution_block(x, kernel, scale, offset):
    convolved = lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    y = nn.relu(normalize(convolved, (0, 1, 2), scale, offset))
    batch, half = y.shape[0], y.shape[1] // 2
    return y[:, : 2 * half, : 2 * half].reshape(batch, half, 2, half, 2, -1).max((2, 4))


def mlp(p, data, sizes):
    hidden = nn.relu(nn.relu(data["x"] @ p["w1"] + p["b1"]) @ p["w2"] + p["b2"])
    return mean_cross_entropy(hidden @ p["w3"] + p["b3"], data["labels"])


def cnn(p, data, sizes):
    first = convolution_block(data["x"], p["kernel1"], p["scale1"], p["offset1"])
    second = convolution_block(first, p["kernel2"], p["scale2"], p["offset2"])
    return mean_cross_entropy(second.reshape(sizes["batch"], -1) @ p["w"] + p["b"], data["labels"])


def transformer(p, data, sizes):
    x = data["x"].reshape(sizes["batch"] * sizes["tokens"], -1)
    normalized = normalize(x, -1, p["scale1"], p["offset1"])
    by_head = (sizes["batch"], sizes["tokens"], sizes["heads"], sizes["headWidth"])
    q, k, v = ((normalized @ p[name]).reshape(by_head) for name in ("query", "key", "value"))
    attended = x + nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ p["output"]
    hidden = nn.gelu(normalize(attended, -1, p["scale2"], p["offset2"]) @ p["up"], approximate=False)
    return jnp.square(attended + hidden @ p["down"]).mean()


def elementwise(p, data, sizes):
    x = p["x"]
    return (jnp.tanh(x) * nn.sigmoid(x) + jnp.log1p(x * x)).mean()


def pinn(p, data, sizes):
    def u(point):
        return (jnp.tanh(jnp.tanh(point * p["w1"][0] + p["b1"]) @ p["w2"] + p["b2"]) @ p["w3"]).sum()

    return jnp.square(jax.vmap(jax.grad(jax.grad(u)))(data["x"]) + jnp.sin(data["x"])).mean()


def logistic(p, data, sizes):
    logits = data["x"] @ p["w"]
    return (data["y"] * logits - nn.softplus(logits)).sum() - 0.5 * jnp.square(p["w"]).sum()


def ode(p, data, sizes):
    dt = sizes["duration"] / sizes["steps"]

    def step(state, _):
        angle, velocity = state
        velocity = velocity - jnp.sin(angle) * p["stiffness"] * dt
        return (angle + velocity * dt, velocity), None

    (angle, velocity), _ = lax.scan(step, (p["angle"], p["velocity"]), length=sizes["steps"])
    return (angle**2 + velocity**2).sum()


def eager(p, data, sizes):
    x, rounds = p["x"], sizes["rounds"]
    rate, decay = 1 / rounds, 1 - 0.5 / rounds
    for _ in range(rounds):
        x = (jnp.sin(x) * rate + x) * decay
    return x


def matmul(p, data, sizes):
    return p["a"] @ p["b"]


def cholesky(p, data, sizes):
    return jnp.linalg.cholesky(p["a"])


def solve(p, data, sizes):
    return jnp.linalg.solve(p["a"], p["b"])


def fft(p, data, sizes):
    return jnp.fft.fft(p["x"])
