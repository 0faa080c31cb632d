"""Regenerates src/kernels/math/tables.ts. Needs mpmath and numpy; run it from the repository root, then format."""

import numpy as np
from mpmath import mp, mpf

mp.dps = 80


def fit(target, weight, low, high, sizes, first=None):
    """P/Q with `sizes` coefficients each, Q(0) = 1 and P(0) = `first` if given, minimising max |weight (P/Q - target)|.

    Linearised least squares on Chebyshev nodes, reweighted by Lawson's rule until the error is nearly level.
    """
    top, bottom = sizes
    count = 5 * (top + bottom) + 20
    nodes = [low + (high - low) * mp.sin(mp.pi * (i + 0.5) / (2 * count)) ** (4 if bottom > 1 else 2) for i in range(count)]
    values = [target(x) for x in nodes]
    weights = [weight(x, y) for x, y in zip(nodes, values)]
    fixed = [] if first is None else [mpf(first)]
    basis = [[x**j for x in nodes] for j in range(len(fixed), top)]
    basis += [[-y * x**j for x, y in zip(nodes, values)] for j in range(1, bottom)]
    right = [y - sum(fixed) for y in values]
    emphasis, denominators, best = [mpf(1)] * count, [mpf(1)] * count, (mp.inf,)
    for step in range(16):
        scales = [e * (w / d) ** 2 for e, w, d in zip(emphasis, weights, denominators)]
        scaled = [[s * b for s, b in zip(scales, column)] for column in basis]
        gram = mp.matrix([[mp.fdot(a, b) for b in basis] for a in scaled])
        with mp.workdps(160):
            solution = fixed + list(mp.lu_solve(gram, [mp.fdot(a, right) for a in scaled]))
        p, q = solution[:top], [mpf(1)] + solution[top:]
        denominators = [horner(q, x) for x in nodes]
        errors = [abs(w * (horner(p, x) / d - y)) for x, y, w, d in zip(nodes, values, weights, denominators)]
        best = min(best, (max(errors), p, q))
        if step > 2:
            emphasis = [e * error / max(errors) for e, error in zip(emphasis, errors)]
    return best


def horner(coefficients, x):
    return sum(c * x**j for j, c in enumerate(coefficients))


def relative(_, y):
    return 1 / y


def of_square(f):
    return lambda z: f(mp.sqrt(z))


def erf_weight(z, y):
    # erf hardly depends on the fit once it nears 1; the floor keeps the fit from straying there.
    return (1 / (1 + z * y * y) + 2**-50) / y


ROOT = mp.findroot(mp.digamma, 1.46)
HALF_LN2 = mp.ln2 / 2 * 1.001
LOG_RANGE = (3 - mp.sqrt(8)) ** 2 * 1.001
QUARTER_PI = mp.pi / 4 * 1.002
atanh_tail = of_square(lambda s: (mp.atanh(s) / s - 1) / s**2)

# name: what it approximates, target, weight, low, (high, sizes) in f32, (high, sizes) in f64, and P(0) if pinned.
TABLES = {
    "EXP": ("(e^r - 1 - r) / r² for |r| ≤ ln 2 / 2", lambda r: (mp.expm1(r) - r) / r**2, lambda r, _: r * r / mp.expm1(r),
            -HALF_LN2, (HALF_LN2, (5, 1)), (HALF_LN2, (11, 1))),
    "LOG": ("2 (atanh(s) / s - 1) / s², in s² for |s| ≤ 3 - √8", lambda z: 2 * atanh_tail(z), lambda z, _: z / 2,
            0, (LOG_RANGE, (3, 1)), (LOG_RANGE, (7, 1))),
    # The tilt, a quarter ulp at most, offsets the rounding of s = 1/3, so that softplus(0) is the float nearest ln 2.
    "LOG_UNIT": ("The same for |s| ≤ 1/3", lambda z: 2 * atanh_tail(z) - 2**-51 * (9 * z) ** 4, lambda z, _: z / 2,
                 0, (mpf(1) / 9, (4, 1)), (mpf(1) / 9, (10, 1))),
    "LOG_PRECISE": ("2 (atanh(s) - s - s³/3) / s⁵, in s² for |s| ≤ 3 - √8", lambda z: 2 * (atanh_tail(z) - mpf(1) / 3) / z,
                    lambda z, _: z * z / 2, 0, (LOG_RANGE, (3, 1)), (LOG_RANGE, (7, 1))),
    "SIN": ("(sin(r) / r - 1) / r², in r² for |r| ≤ π/4", of_square(lambda r: (mp.sin(r) / r - 1) / r**2), lambda z, _: z,
            0, (QUARTER_PI**2, (3, 1)), (QUARTER_PI**2, (6, 1))),
    "COS": ("(cos(r) - 1) / r², in r² for |r| ≤ π/4", of_square(lambda r: (mp.cos(r) - 1) / r**2), lambda z, _: z,
            0, (QUARTER_PI**2, (4, 1)), (QUARTER_PI**2, (7, 1)), -0.5),
    "ATAN": ("(atan(t) / t - 1) / t², in t² for |t| ≤ 1/2", of_square(lambda t: (mp.atan(t) / t - 1) / t**2), lambda z, _: z,
             0, (0.25, (5, 1)), (0.25, (12, 1))),
    "ERF": ("erf(x) / (x √(1 - erf(x)²)) - 1, in x² until erf rounds to 1",
            of_square(lambda x: mp.erf(x) / x / mp.sqrt(1 - mp.erf(x) ** 2) - 1), lambda z, y: erf_weight(z, y + 1),
            0, (4.25**2, (9, 1)), (6.125**2, (27, 1))),
    "NORMAL_TAIL": ("e^(x²/2) normalCdf(-x) from 0 until the tail underflows", lambda x: mp.exp(x * x / 2) * mp.ncdf(-x), relative,
                    0, (14.5, (5, 6)), (39, (10, 11)), 0.5),
    "ERFINV": ("erfinv(x) / w, in w = -log(1 - x)", lambda w: mp.erfinv(-mp.expm1(-w)) / w, relative,
               0, (17, (6, 6)), (37, (14, 14))),
    "LGAMMA": ("lgamma(1 + t) / (t (t - 1)) for 0 ≤ t ≤ 9", lambda t: mp.loggamma(1 + t) / (t * (t - 1)), relative,
               0, (9, (6, 5)), (9, (11, 10))),
    "DIGAMMA": ("x digamma(x) / (x - its positive root) for 0 ≤ x ≤ 10", lambda x: x * mp.digamma(x) / (x - ROOT), relative,
                0, (10, (6, 5)), (10, (10, 10))),
}


def pieces(value, widths):
    """`value` as a sum of numbers with these many significant bits."""
    result = []
    for width in widths:
        with mp.workprec(width):
            result.append(+value)
        value -= result[-1]
    return result


SUMS = {
    "LN2": ("ln 2; an exponent times the first piece is exact", +mp.ln2, (15, 24), (41, 53)),
    "LOG10_E": ("log10(e) in two words", 1 / mp.ln10, (24, 24), (53, 53)),
    "TWO_THIRDS": ("2/3 in two words", mpf(2) / 3, (24, 24), (53, 53)),
    "HALF_PI": ("π/2 in two words", mp.pi / 2, (24, 24), (53, 53)),
    "HALF_PI_PIECES": ("π/2; up to 2¹² (f32) or 2²² (f64) times any piece but the last is exact, as are the first two subtractions", mp.pi / 2,
                       (12, 7, 12, 24), (31, 20, 31, 53)),
    "DIGAMMA_ROOT": ("The positive root of digamma in two words", ROOT, (24, 24), (53, 53)),
}


def declare(name, comment, single, double):
    f32 = ", ".join(str(np.float32(float(c))) for c in single)
    f64 = ", ".join(repr(float(c)) for c in double)
    return f"\n/** {comment}. */\nexport const {name}: Table = {{\n  f32: [{f32}],\n  f64: [{f64}],\n}};\n"


def main():
    text = "// Generated by test/math/fit.py. Coefficients start with the constant term.\n"
    text += "// biome-ignore-all lint/suspicious/noApproximativeNumericConstant: fitted and split values are not the constants\n\n"
    text += 'import type { Table } from "./float.js";\n'
    for name, (comment, target, weight, low, single, double, *first) in TABLES.items():
        errors, tops, bottoms = zip(*(fit(target, weight, mpf(low), mpf(high), sizes, *first) for high, sizes in (single, double)))
        print(f"{name}: {float(errors[0] * 2**24):.3f} × 2^-24, {float(errors[1] * 2**53):.3f} × 2^-53")
        if len(bottoms[0]) == 1:
            text += declare(name, comment, *tops)
        else:
            text += declare(f"{name}_TOP", f"Numerator of {comment}", *tops)
            text += declare(f"{name}_BOTTOM", "Its denominator", *bottoms)
    for name, (comment, value, single, double) in SUMS.items():
        text += declare(name, comment, pieces(value, single), pieces(value, double))
    with mp.workprec(1300):
        bits = int(2 ** mpf(1201) / mp.pi)
    text += f"\n/** The first 1200 bits of 2/π. */\nexport const TWO_OVER_PI: bigint = {bits:#x}n;\n"
    with open("src/kernels/math/tables.ts", "w", encoding="utf-8") as file:
        file.write(text)


main()
