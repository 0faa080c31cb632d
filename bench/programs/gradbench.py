"""The JAX twins of gradbench.js, which describes them. Each gives a function and its inputs."""

import jax.numpy as jnp
import numpy as np
from jax import grad, jacfwd, jacrev, jvp, lax, vmap
from jax.nn import logsumexp, sigmoid

from inputs import index, noise, picks, unit, wave


def rotate(axis, point):
    squared = (axis**2).sum()
    turning = squared > 0
    angle = jnp.sqrt(jnp.where(turning, squared, 1))
    k = axis / angle
    along = k * (k * point).sum(-1, keepdims=True)
    turned = along + (point - along) * jnp.cos(angle) + jnp.cross(k, point) * jnp.sin(angle)
    return jnp.where(turning, turned, point + jnp.cross(axis, point))


GRADIENT_BY = {"f": jacfwd, "r": grad}


def descend(f, mode, start):
    slope = GRADIENT_BY[mode](f)

    def moving(s):
        _, _, g, rate, _ = s
        return (jnp.linalg.norm(g) > 1e-5) & (jnp.linalg.norm(g * rate) > 1e-5)

    def step(s):
        old, old_value, g, rate, streak = s
        x = old - g * rate
        value = f(x)
        tenth = streak == 9
        return lax.cond(
            value < old_value,
            lambda: (x, value, slope(x), jnp.where(tenth, rate * 2, rate), jnp.where(tenth, 0, streak + 1)),
            lambda: (old, old_value, g, rate / 2, streak * 0),
        )

    return lax.while_loop(moving, step, (start, f(start), slope(start), jnp.float64(1e-5), jnp.int32(0)))[0]


def particle(outer="f", inner="r"):
    dt = 0.1

    def miss(w):
        charges = jnp.array([[10, 10 - w[0]], [10, 0]])
        field = GRADIENT_BY[inner](lambda x: lax.rsqrt(((x - charges) ** 2).sum(1)).sum())
        x, v = lax.while_loop(
            lambda s: (s[0] + s[1] * dt)[1] > 0,
            lambda s: (s[0] + s[1] * dt, s[1] - field(s[0]) * dt),
            (jnp.array([0.0, 8]), jnp.array([0.75, 0])),
        )
        return (x[0] - v[0] * x[1] / v[1]) ** 2

    return lambda w0: descend(miss, outer, w0), [np.zeros(1)]


def saddle(outer="f", inner="r"):
    def payoff(x, y):
        return (x**2).sum() - (y**2).sum()

    def f(start):
        def reply(x, mode):
            return descend(lambda y: -payoff(x, y), mode, start)

        x = descend(lambda x: payoff(x, reply(x, inner)), outer, start)
        return x, reply(x, outer)

    return f, [np.ones(2)]


def ba(n=372, m=47423, p=204472):
    def residual(camera, point, weight, feature):
        axis, centre, focal, principal, k1, k2 = jnp.split(camera, [3, 6, 7, 9, 10])
        seen = rotate(axis, point - centre)
        flat = seen[:2] / seen[2]
        r2 = (flat**2).sum()
        return (flat * ((k2 * r2 + k1) * r2 + 1) * focal + principal - feature) * weight

    def f(cameras, points, weights, features, camera_of, point_of):
        blocks = vmap(jacrev(residual, (0, 1, 2)))(cameras[camera_of], points[point_of], weights, features)
        return *blocks, vmap(grad(lambda w: 1 - w**2))(weights)

    camera = np.array([-0.7, -1.1, -0.8, 35, 40, 54, 420, 6, -8, 0.09, 0.003])
    seen = np.arange(p, dtype=np.int32)
    cameras = camera * (1 + 0.05 * noise(1, index(n, 11)))
    return f, [cameras, wave(2, [m, 3], 2, 4), unit(3, [p]), wave(4, [p, 2], 300, 500), seen % n, seen % m]


def kmeans(k=100, n=10000, d=16):
    def f(centroids, points):
        def cost(at):
            return vmap(lambda point: ((at - point) ** 2).sum(1).min())(points).sum()

        return jvp(grad(cost), [centroids], [jnp.ones_like(centroids)])

    points = unit(1, [n, d])
    return f, [points[-k:], points]


def lse(n=160000):
    def f(x):
        top = x.max()
        return jnp.log(jnp.exp(x - top).sum()) + top

    return grad(f), [unit(1, [n])]


def ode(n=10000, steps=10):
    h = 2 / steps

    def last(x, y0):
        def rate(y):
            return x * jnp.pad(y[:-1], (1, 0), constant_values=1)

        def step(y, _):
            k1 = rate(y)
            k2 = rate(y + k1 * (h / 2))
            k3 = rate(y + k2 * (h / 2))
            k4 = rate(y + k3 * h)
            return y + (k1 + (k2 + k3) * 2 + k4) * (h / 6), None

        return lax.scan(step, y0, length=steps)[0][-1]

    return grad(last), [unit(1, [n]), unit(2, [n])]


def gmm(d=20, k=25, n=1000):
    places = np.array([[i * (i - 1) // 2 + j if i > j else 0 for j in range(d)] for i in range(d)])

    def posterior(alphas, means, log_diagonals, lowers, x):
        factors = jnp.tril(lowers[:, places], -1) + jnp.eye(d) * jnp.exp(log_diagonals)[:, None]
        whitened = (x - means[:, None]) @ factors.transpose(0, 2, 1)
        scores = (alphas + log_diagonals.sum(1))[:, None] - 0.5 * (whitened**2).sum(2)
        return logsumexp(scores, 0).sum() - n * logsumexp(alphas) + 0.5 * (factors**2).sum()

    lowers = wave(4, [k, d * (d - 1) // 2], 0.5)
    return grad(posterior, (0, 1, 2, 3)), [wave(1, [k]), unit(2, [k, d]), wave(3, [k, d], 0.5), lowers, wave(5, [n, d])]


def lstm(l=4, c=1024, b=14):
    def loss(main, extra, start, sequence):
        def step(state, pair):
            x, layers = pair[0] * extra[0], []
            for layer, (hidden, cell) in enumerate(state):

                def gate(k, source):
                    return source * main[layer, 0, k] + main[layer, 1, k]

                kept = cell * sigmoid(gate(0, x)) + sigmoid(gate(1, hidden)) * jnp.tanh(gate(3, hidden))
                x = sigmoid(gate(2, x)) * jnp.tanh(kept)
                layers.append((x, kept))
            y = x * extra[1] + extra[2]
            return layers, (pair[1] * (y - jnp.log(jnp.exp(y).sum() + 2))).sum()

        init = [(start[layer, 0], start[layer, 1]) for layer in range(l)]
        return lax.scan(step, init, (sequence[:-1], sequence[1:]))[1].mean() / -b

    return grad(loss, (0, 1)), [unit(1, [l, 2, 4, b]), unit(2, [3, b]), unit(3, [l, 2, b]), unit(4, [c, b]).round()]


def llsq(n=16392, m=128):
    def error(x, t):
        return 0.5 * ((jnp.sign(t) - t[:, None] ** jnp.arange(m, dtype=float) @ x) ** 2).sum()

    return grad(error), [unit(1, [m]), np.linspace(-1, 1, n)]


def det(ell=9):
    levels, minors = [], [list(range(ell))]
    while minors[0]:
        levels.insert(0, np.array(minors, np.int32))
        minors = [columns[:j] + columns[j + 1 :] for columns in minors for j in range(len(columns))]

    def expand(a, levels):
        minors = None
        for level, columns in enumerate(levels):
            terms = a[-1 - level][columns] * (-1.0) ** np.arange(level + 1)
            minors = (terms if minors is None else terms * minors.reshape(columns.shape)).sum(1)
        return minors.sum()

    return grad(expand), [wave(1, [ell, ell]), levels]


def turns(angles, axis):
    a, b = (axis + 1) % 3, (axis + 2) % 3
    plane, skew = np.zeros((2, 4, 4))
    plane[a, a] = plane[b, b] = skew[b, a] = 1
    skew[a, b] = -1
    angle = angles[:, None, None]
    return np.eye(4) - plane + plane * jnp.cos(angle) + skew * jnp.sin(angle)


def ht(m=544, n=192, bones=22):
    joints = [0 if bone in (0, bones - 1) else (bone - 1) % 4 for bone in range(bones)]
    bends = np.array([26 if j == 0 else 6 + 4 * ((bone - 1) // 4) + (0 if j == 1 else j) for bone, j in enumerate(joints)])
    spreads = np.where(np.array(joints) == 1, bends + 1, 26)

    def f(pose, places, relatives, inverses, positions, weights, corners, points):
        def residuals(theta, us):
            angles = jnp.pad(theta, (0, 1))
            local = relatives @ (turns(angles[spreads], 2) @ turns(angles[bends], 0))
            absolute = [local[0]]
            for bone in range(1, bones):
                absolute.append(absolute[0 if bone % 4 == 1 else bone - 1] @ local[bone])
            blended = weights @ (jnp.stack(absolute) @ inverses)[:, :3].reshape(bones, 12)
            skinned = (blended.reshape(-1, 3, 4) * positions[:, None]).sum(2)
            vertices = rotate(theta[:3], skinned) + theta[3:6]
            shares = jnp.concatenate([us, 1 - us.sum(1, keepdims=True)], 1)
            return points - (vertices[corners] * shares[:, :, None]).sum(1)

        def along(direction):
            return jvp(lambda us: residuals(pose, us), [places], [jnp.broadcast_to(direction, places.shape)])[1]

        return jacfwd(residuals)(pose, places), vmap(along)(jnp.eye(2))

    frames = [wave(seed, [bones, 4, 4], 0.1) + np.eye(4) for seed in (3, 4)]
    skin = [wave(5, [m, 4]), unit(6, [m, bones]) / bones, picks([n, 3], m), wave(7, [n, 3])]
    return f, [wave(1, [26], 0.5), unit(2, [n, 2]) * 0.5, *frames, *skin]
