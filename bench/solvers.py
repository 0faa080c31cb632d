"""The peers' side of solvers.js. The argument names the part; problems come in, and results go out, as JSON."""

import json
import subprocess
import sys
import time
import warnings

import numpy as np
from scipy.optimize import least_squares, minimize
from scipy.sparse import lil_matrix


def median(run, count):
    run()
    times = []
    for _ in range(count):
        start = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - start))
    return float(np.median(times))


def bundle(camera, point, cameras, points, pixels):
    camera, point, pixels, split = np.array(camera), np.array(point), np.array(pixels), 6 * len(cameras)

    def residuals(x):
        poses, p = x[:split].reshape(-1, 6)[camera], x[split:].reshape(-1, 3)[point]
        angle = np.linalg.norm(poses[:, :3], axis=1, keepdims=True)
        axis = poses[:, :3] / angle
        along = axis * np.sum(axis * p, axis=1, keepdims=True)
        q = (p - along) * np.cos(angle) + np.cross(axis, p) * np.sin(angle) + along + poses[:, 3:]
        return (500 * q[:, :2] / q[:, 2:] - pixels).ravel()

    start = np.concatenate([np.ravel(cameras), np.ravel(points)])
    pattern = lil_matrix((pixels.size, start.size), dtype=int)
    for i, (c, p) in enumerate(zip(camera, point)):
        pattern[2 * i : 2 * i + 2, [*range(6 * c, 6 * c + 6), *range(split + 3 * p, split + 3 * p + 3)]] = 1
    run = lambda: least_squares(residuals, start, jac_sparsity=pattern, x_scale="jac")
    return {"time": median(run, 5), "value": 2 * run().cost}


def ode(name, parameters, start, times):
    import jax
    import jax.numpy as jnp
    from jax.experimental.ode import odeint

    jax.config.update("jax_enable_x64", True)

    def lotka_volterra(y, _, p):
        return jnp.stack([y[0] * (p[0] - p[1] * y[1]), y[1] * (p[3] * y[0] - p[2])])

    def arenstorf(state, _, p):
        (x, y, vx, vy), mu = state, p[0]
        earth, moon = x + mu, x - (1 - mu)
        a, b = (1 - mu) * (earth**2 + y**2) ** -1.5, mu * (moon**2 + y**2) ** -1.5
        return jnp.stack([vx, vy, x + 2 * vy - a * earth - b * moon, y - 2 * vx - (a + b) * y])

    slope = arenstorf if name == "arenstorf" else lotka_volterra
    loss = lambda p, y0: jnp.sin(odeint(slope, y0, jnp.array(times, float), p, rtol=1e-8, atol=1e-8)).sum()
    compiled, inputs = [jax.jit(loss), jax.jit(jax.value_and_grad(loss))], [jnp.array(x, float) for x in (parameters, start)]
    return {
        "times": [median(lambda: jax.block_until_ready(f(*inputs)), 500) for f in compiled],
        "gradient": compiled[1](*inputs)[1].tolist(),
    }


def classic(server, cases):
    warnings.simplefilter("ignore")
    with subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def solve(method, name, start):
            def both(x):
                print(name, *x, sep=";", file=node.stdin, flush=True)
                residuals, jacobian = (np.array(part.split(), float) for part in node.stdout.readline().split(";"))
                return residuals, jacobian.reshape(-1, len(x))

            def value_and_gradient(x):
                residuals, jacobian = both(x)
                return residuals @ residuals, 2 * residuals @ jacobian

            if method in ("BFGS", "L-BFGS-B"):
                return minimize(value_and_gradient, start, jac=True, method=method).fun
            try:
                return 2 * least_squares(lambda x: both(x)[0], start, lambda x: both(x)[1], method=method).cost
            except ValueError:  # It refuses residuals that are not finite.
                return np.nan

        return {
            f"SciPy's {method}": [str(solve(method, case["name"], case["start"])) for case in cases]
            for method in ("trf", "lm", "BFGS", "L-BFGS-B")
        }


print(json.dumps({"bundle": bundle, "ode": ode, "classic": classic}[sys.argv[1]](**json.load(sys.stdin))))
