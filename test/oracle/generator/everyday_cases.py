"""Programs for the further operations and options. An integer or bool result is multiplied by an input, to have derivatives."""

import numpy as np
from cases import Step


def arrays(d):
    r = d.real
    for step in [
        ("matrixTranspose", r(2, 3, 4)), ("moveAxis", r(2, 3, 4), 0, -1), ("moveAxis", r(2, 3, 4), [0, 1], [2, 0]),
        ("swapAxes", r(2, 3, 4), 0, -1), ("flatten", r(2, 3, 2)), ("flatten", r(2, 3, 2), 1), ("unstack", r(3, 2), 1),
        ("repeat", r(2, 3), 2), ("repeat", r(2, 3), [2, 0, 1], 1), ("meshgrid", r(2), r(3), r(2)),
        ("meshgrid", r(2), r(3), {"indexing": "ij"}), ("broadcastArrays", r(2, 1), r(3)), ("fullLike", r(2, 3), r()),
        ("kron", r(2, 3), r(2, 2)), ("kron", r(3), r(2, 2)), ("blockDiag", r(2, 1), r(2), r(2, 2)),
        ("slice", r(2, 3, 4), "...", 1), ("slice", r(2, 3, 4), 0, "...", [1, 3]),
        *[("pad", r(3, 2), [[2, 7], [0, 1]], 0, {"mode": mode}) for mode in ("reflect", "edge", "wrap", "symmetric")],
        ("sort", r(3, 4), 0, {"descending": True}), ("maskedSelect", r(3, 4), d.mask(3, 4)),
    ]:
        yield [step]
    x = r(3, 5)
    yield [("argsort", x, 1, {"descending": True}), ("takeAlongAxis", x, Step(0), 1)]


def numbers(d):
    r = d.real
    for step in [
        ("dot", r(3), r(3)), ("dot", r(2, 3), r(2, 3, 2)), ("dot", r(), r(2)), ("vecdot", r(2, 3), r(3)),
        ("vecdot", r(3, 2), r(3, 1), 0), ("tensordot", r(2, 3, 2), r(3, 2, 2)), ("tensordot", r(2, 3), r(3, 2), [[0, 1], [1, 0]]),
        ("tensordot", r(2), r(3), 0), ("cross", r(2, 3), r(3)), ("cross", r(3, 2), r(3, 2), 0),
        ("diff", r(2, 5)), ("diff", r(5, 2), 2, 0), ("diff", r(2, 3), 1, -1, {"prepend": r(), "append": r(2, 1)}),
        ("interp", r(9) * 1.25 + 1 / 4096, np.sort(r(5)), r(5)), ("interp", r(2, 3) * 2, np.sort(r(3)), r(3), {"left": 7, "right": r()}),
        ("trapezoid", r(2, 5)), ("trapezoid", r(4, 2), np.sort(r(4)), 0), ("trapezoid", r(5), {"dx": 0.25}), ("polyval", r(4), r(2, 3)),
        *[(name, r(3, 7), *axis) for name in ("cummax", "cummin", "logCumSumExp") for axis in [(), (0,), (-1,)]],
        ("median", r(7)), ("median", r(3, 4), 1), ("median", r(2, 3, 2), [0, 2], {"keepDims": True}),
        ("quantile", r(3, 6), [0.125, 0.75], 1), ("quantile", r(9), r(low=0.1, high=0.9)),
        *[("quantile", r(6, 2), 0.25, 0, {"method": method}) for method in ("lower", "higher", "nearest", "midpoint")],
        ("cov", r(3, 6)), ("cov", r(6), r(6)), ("cov", r(6, 2), {"rowvar": False, "ddof": 0}),
        ("trunc", r(6) * 3), ("floorDivide", r(6) * 4, d.positive(6)), ("copysign", r(6), r(6)), ("nextafter", r(4), r(4)),
        ("exp2", r(6) * 3), ("cbrt", r(6) * 9), ("sinc", r(9) * 2),
    ]:
        yield [step]
    for step in [("nanSum", Step(1), 1), ("nanMean", Step(1), 1), ("nanToNum", Step(1), {"nan": 2})]:
        yield [("sqrt", -1), ("where", np.eye(3, 4, dtype=bool), Step(0), r(3, 4)), step]
    integers = lambda: d.index(200, 6) - 100
    for step in [
        *[(name, integers(), integers()) for name in ("bitwiseAnd", "bitwiseOr", "bitwiseXor")], ("bitwiseNot", integers()),
        ("shiftLeft", integers(), d.index(8, 6)), ("shiftRight", integers(), d.index(8, 6)), ("floorDivide", integers(), d.index(8, 6) + 1),
        ("logicalXor", d.mask(6), d.mask(6)), ("signbit", r(6)), ("countNonzero", d.index(2, 4, 6), 0),
        ("searchsorted", np.sort(r(7)), r(6) + 1 / 4096), ("searchsorted", np.sort(d.index(5, 9)), d.index(5, 6), {"side": "right"}),
    ]:
        yield [step, ("mul", Step(0), r(6))]
    yield [("div", 1, d.index(2, 6)), ("isInf", Step(0)), ("mul", Step(1), r(6))]


def special(d):
    r, p = d.real, d.positive
    unit = lambda: r(7, low=0.03125, high=0.96875)
    for name, *args in [
        ("ndtr", r(7) * 2), ("logNdtr", r(7) * 3), ("ndtri", unit()), ("erfinv", unit() * 2 - 1), ("erfcx", r(9) + 1.5),
        ("logit", unit()), ("xlog1py", r(5), p(5) - 0.75), ("betaln", p(5), p(5)), ("betaln", p(5) * 8, p(5) * 8),
        *[("polygamma", n, p(5)) for n in (0, 1, 3)],
        *[(name, a, p(7) * scale) for name in ("gammainc", "gammaincc") for a, scale in [(0.5, 1), (3.5, 2), (20, 8)]],
        *[("betainc", a, b, unit()) for a, b in [(0.5, 0.75), (2, 5), (30, 20)]],
        *[(name, r(7) * scale) for name in ("i0", "i1", "i0e", "i1e") for scale in (1, 16)],
    ]:
        yield [(f"special.{name}", *args)]


def layers(d):
    r = d.real
    labels = d.index(3, 2, 3) + 1
    for name, *args in [
        ("rmsNorm", r(2, 3, 5), r(5)), ("rmsNorm", r(3, 4), r(4), {"epsilon": 0.25}), ("groupNorm", r(2, 2, 3, 4), 2, r(4), r(4)),
        ("normalize", r(3, 4)), ("normalize", r(3, 4), 0, {"ord": 1}), ("cosineSimilarity", r(3, 4), r(4)),
        ("rotary", r(2, 3, 4)), ("rotary", r(2, 3, 4), d.index(50, 3), {"base": 100, "interleaved": True}),
        *[("resize", r(1, 4, 5, 2), size, {"method": method}) for method in ("nearest", "bilinear", "bicubic") for size in ([7, 6], [2, 3])],
        ("resize", r(5, 5, 1), [2, 3], {"antialias": False}),
        *[("gridSample", r(2, 3, 4, 2), r(2, 2, 3, 2) * 0.625, options) for options in ({}, {"padding": "border", "alignCorners": True})],
        ("conv3d", r(1, 3, 3, 4, 2), r(2, 2, 2, 2, 2)),
        ("conv3d", r(2, 4, 2, 3, 2), r(2, 1, 2, 1, 2), {"stride": [2, 1, 1], "padding": "same", "groups": 2}),
        ("conv3d", r(1, 5, 3, 3, 1), r(2, 2, 2, 1, 2), {"dilation": 2}),
        *[(name, r(2, 7, 2), *rest) for name in ("maxPool1d", "avgPool1d") for rest in [(2,), (3, {"stride": 1, "dilation": 2})]],
        ("glu", r(3, 4)), ("glu", r(4, 3), 0), ("selu", r(7)), ("mish", r(7) * 2), ("hardSwish", r(9) * 2),
        ("huber", r(7), r(7) + 1 / 2048), ("huber", r(7), r(7) + 1 / 2048, {"delta": 0.5}),
        ("binaryCrossEntropy", r(7) * 3, r(7, low=0, high=1)), ("klDivergence", r(3, 4), d.positive(3, 4)),
        ("ctc", r(2, 7, 4), labels, {"logitLengths": np.array([7, 5], np.int32), "labelLengths": np.array([3, 2], np.int32)}),
    ]:
        yield [(f"nn.{name}", *args)]
    for name in ("maxPool2d", "avgPool2d"):
        for window, options in [(2, {"dilation": 2, "stride": 1}), (2, {"ceilMode": True}), (3, {"stride": 2, "padding": 1, "ceilMode": True})]:
            yield [(name, r(1, 5, 6, 2), window, options)]
    yield [("avgPool2d", r(1, 5, 6, 2), 3, {"stride": 2, "padding": 1, "ceilMode": True, "countPadding": True})]
    yield [("attention", r(2, 3, 4), r(2, 5, 4), r(2, 5, 3), {"scale": 0.75, "bias": r(3, 5)})]
    yield [("attention", r(1, 4, 3, 2), r(1, 2, 3, 2), r(1, 2, 3, 2), {"causal": True, "bias": r(4, 1, 3)})]
    yield [("crossEntropy", r(4, 3), np.array([2, -100, 0, 1], np.int32), {"ignoreIndex": -100, "weight": d.positive(3), "labelSmoothing": 0.25})]
    yield [("crossEntropy", r(4, 3), d.positive(4, 3), {"weight": d.positive(3), "labelSmoothing": 0.125})]


def matrices(d):
    r = d.real
    tall = lambda *batch: r(*batch, 5, 3) / 2 + 2 * np.eye(5, 3)
    for name, *args in [
        ("eigvalsh", d.positive_definite(2, 3, 3)), ("svdvals", r(2, 3, 4)), ("lu", d.invertible(4, 4)), ("lu", tall()), ("lu", tall().T),
        ("choleskySolve", d.positive_definite(3, 3), r(3, 2)), ("lstsq", tall(), r(5)), ("lstsq", tall().T, r(3, 2)),
        ("pinv", tall(2)), ("pinv", tall().T), ("expm", r(3, 3) / 4), ("expm", r(4, 4) * 2),
        *[("matrixPower", d.invertible(2, 3, 3), n) for n in (0, 5, -2)],
        *[("matrixNorm", r(2, 3, 4), {"ord": order}) for order in ("fro", "nuc", 1, -1, 2, -2)],
        ("solveTridiagonal", r(4) / 2, r(5) / 2 + 3, r(4) / 2, r(5, 2)), ("solveTridiagonal", r(3) / 2 + 3, r(4) / 4, r(3) / 2 + 3, r(4)),
        ("solveTriangular", r(4, 4) / 2, r(4, 2), {"lower": True, "unitDiagonal": True}),
    ]:
        yield [(f"linalg.{name}", *args)]
    yield [("linalg.matrixRank", r(3, 4)), ("mul", Step(0), r(2))]
    regular = lambda: d.invertible(2, 3, 3) + 1j * r(2, 3, 3) / 4
    for name, *args in [("solve", regular(), d.complex(2, 3, 2)), ("inv", regular()), ("det", regular()), ("expm", d.complex(3, 3) / 2)]:
        yield [(f"linalg.{name}", *args)]


def fourier(d):
    r, z = d.real, d.complex
    for name, *args in [
        ("fft2", z(2, 3, 4)), ("ifft2", z(3, 4), [4, 3]), ("rfft2", r(3, 5)), ("irfft2", z(3, 3)), ("irfft2", z(3, 3), [3, 5]),
        ("fftn", z(2, 3, 2)), ("ifftn", z(2, 3, 2), None, [0, 2], {"norm": "ortho"}), ("rfftn", r(2, 3, 4)), ("irfftn", z(2, 2, 3)),
        ("fft", z(3, 2), None, 0, {"norm": "forward"}), ("hfft", z(4)), ("ihfft", r(6)),
        ("fftshift", r(3, 4)), ("ifftshift", r(5, 2), 0), ("fftfreq", 5, d.positive()), ("rfftfreq", 6, d.positive()),
    ]:
        yield [(f"fft.{name}", *args)]


FAMILIES = [arrays, numbers, special, layers, matrices, fourier]
