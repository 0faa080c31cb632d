"""Writes reference.json: the problems of problems.js, by SciPy at a tight tolerance. Usage: python reference.py"""
import json
from pathlib import Path

from scipy.integrate import solve_ivp


def arenstorf(t, state, mu=0.012277471):
    x, y, vx, vy = state
    a = (1 - mu) * ((x + mu) ** 2 + y**2) ** -1.5
    b = mu * ((x - 1 + mu) ** 2 + y**2) ** -1.5
    return [vx, vy, x + 2 * vy - a * (x + mu) - b * (x - 1 + mu), y - 2 * vx - (a + b) * y]


def robertson(t, y):
    slow, fast, back = 0.04 * y[0], 3e7 * y[1] ** 2, 1e4 * y[1] * y[2]
    return [back - slow, slow - back - fast, fast]


PROBLEMS = {
    "lotkaVolterra": (lambda t, y: [y[0] * (1.5 - y[1]), y[1] * (y[0] - 3)], [1, 1], list(range(11)), "DOP853"),
    "arenstorf": (arenstorf, [0.994, 0, 0, -2.0015851063790824], [0, 4, 8, 12, 16], "DOP853"),
    "robertson": (robertson, [1, 0, 0], [0, 0.4, 40, 4000, 400000], "Radau"),
    "vanDerPol": (lambda t, y: [y[1], 1000 * (1 - y[0] ** 2) * y[1] - y[0]], [2, 0], [0, 500, 1000, 2000, 3000], "Radau"),
}

states = {
    name: solve_ivp(f, (times[0], times[-1]), start, method, times, rtol=1e-13, atol=1e-16).y.T.tolist()
    for name, (f, start, times, method) in PROBLEMS.items()
}
Path(__file__).with_name("reference.json").write_text(json.dumps(states))
