"""What the further operations mean, in JAX and Optax."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax, nn
from jax.scipy import linalg as sla
from jax.scipy import ndimage, special
from jax_ops import keywords, pool, reduction


def running(f):
    return lambda x, axis=None: f(x.ravel(), 0) if axis is None else f(x, axis % x.ndim)


def flatten(x, first=0, last=-1):
    return lax.collapse(x, first, last % x.ndim + 1)


def trapezoid(y, x=None, axis=-1, dx=1.0):
    return jnp.trapezoid(y, x, dx, axis)


def quantile(x, q, axis=None, keepDims=False, method="linear"):
    return jnp.quantile(x, jnp.array(q), axis, keepdims=keepDims, method=method)


def solve_tridiagonal(lower, diagonal, upper, b):
    return jnp.linalg.solve(jnp.diag(lower, -1) + jnp.diag(diagonal) + jnp.diag(upper, 1), b)


def rms_norm(x, scale, epsilon=1e-6):
    return x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + epsilon) * scale


def group_norm(x, groups, scale, offset, epsilon=1e-5):
    grouped = x.reshape(x.shape[0], -1, groups, x.shape[-1] // groups)
    return nn.standardize(grouped, (1, 3), epsilon=epsilon).reshape(x.shape) * scale + offset


def rotary(x, positions=None, base=10000, interleaved=False):
    """As a product of complex numbers."""
    half = x.shape[-1] // 2
    positions = jnp.arange(x.shape[-2]) if positions is None else positions
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else (x[..., :half], x[..., half:])
    z = (a + 1j * b) * jnp.exp(1j * positions[..., None] * base ** (-np.arange(half) / half))
    return jnp.stack([z.real, z.imag], -1 if interleaved else -2).reshape(x.shape)


def resize(x, size, method="bilinear", antialias=True):
    return jax.image.resize(x, (*x.shape[:-3], *size, x.shape[-1]), method, antialias)


def grid_sample(x, grid, padding="zeros", alignCorners=False):
    def sample(plane, points):
        sizes = np.array(plane.shape[::-1])
        at = (points + 1) * (sizes - 1) / 2 if alignCorners else ((points + 1) * sizes - 1) / 2
        return ndimage.map_coordinates(plane, [at[..., 1], at[..., 0]], 1, {"zeros": "constant", "border": "nearest"}[padding])

    return jax.vmap(jax.vmap(sample, (-1, None), -1))(x, grid)


def conv3d(x, kernel, stride=1, padding="valid", dilation=1, groups=1):
    return lax.conv_general_dilated(
        x, kernel, np.broadcast_to(stride, 3), padding.upper(), rhs_dilation=np.broadcast_to(dilation, 3),
        dimension_numbers=("NDHWC", "DHWIO", "NDHWC"), feature_group_count=groups,
    )


def pool1d(reduce):
    def op(x, window, options={}):
        both = {key: [1, value] if key in ("stride", "dilation") else value for key, value in options.items()}
        return pool(reduce)(x[:, None], [1, window], both)[:, 0]

    return op


def ctc(logits, labels, logitLengths, labelLengths, blank=0):
    frames, places = (np.arange(x.shape[1]) >= lengths[:, None] for x, lengths in [(logits, logitLengths), (labels, labelLengths)])
    return optax.ctc_loss(logits, frames * 1.0, labels, places * 1.0, blank_id=blank)


def log_ndtr(x):
    """JAX's own has a short series in the tail."""
    return jnp.log(special.ndtr(x))


AS_IN_NUMPY = {
    "matrixTranspose": "matrix_transpose", "moveAxis": "moveaxis", "swapAxes": "swapaxes", "broadcastArrays": "broadcast_arrays",
    "fullLike": "full_like", "nanToNum": "nan_to_num", "floorDivide": "floor_divide", "isInf": "isinf", "logicalXor": "logical_xor",
    "bitwiseAnd": "bitwise_and", "bitwiseOr": "bitwise_or", "bitwiseXor": "bitwise_xor", "bitwiseNot": "bitwise_not",
    "shiftLeft": "left_shift", "shiftRight": "right_shift", "isNaN": "isnan", "greater": "greater",
    **{name: name for name in "meshgrid kron dot tensordot diff interp searchsorted polyval cov trunc copysign exp2 cbrt sinc signbit".split()},
}

OPS = {
    **{name: keywords(getattr(jnp, other)) for name, other in AS_IN_NUMPY.items()},
    "flatten": flatten, "unstack": lambda x, axis=0: list(jnp.unstack(x, axis=axis)), "blockDiag": sla.block_diag,
    "repeat": lambda x, counts, axis=None: jnp.repeat(x, np.array(counts), axis),
    "vecdot": lambda a, b, axis=-1: jnp.vecdot(a, b, axis=axis), "cross": lambda a, b, axis=-1: jnp.cross(a, b, axis=axis),
    "trapezoid": keywords(trapezoid), "quantile": keywords(quantile),
    "cummax": running(lax.cummax), "cummin": running(lax.cummin), "logCumSumExp": running(lax.cumlogsumexp),
    "median": reduction(jnp.median), "nanSum": reduction(jnp.nansum), "nanMean": reduction(jnp.nanmean),
    "countNonzero": reduction(jnp.count_nonzero), "maskedSelect": lambda x, mask: x[mask],
    "nextafter": lambda a, b: a + lax.stop_gradient(jnp.nextafter(lax.stop_gradient(a), lax.stop_gradient(b)) - a),
    "linalg.eigvalsh": jnp.linalg.eigvalsh, "linalg.svdvals": jnp.linalg.svdvals, "linalg.lu": keywords(sla.lu),
    "linalg.choleskySolve": lambda l, b: sla.cho_solve((l, True), b), "linalg.lstsq": lambda a, b: jnp.linalg.lstsq(a, b)[0],
    "linalg.pinv": jnp.linalg.pinv, "linalg.expm": sla.expm, "linalg.matrixPower": jnp.linalg.matrix_power,
    "linalg.matrixNorm": keywords(jnp.linalg.matrix_norm, keepDims="keepdims"), "linalg.matrixRank": jnp.linalg.matrix_rank,
    "linalg.solveTridiagonal": solve_tridiagonal,
    **{f"fft.{name}": keywords(getattr(jnp.fft, name))
       for name in "fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn hfft ihfft fftshift ifftshift".split()},
    "fft.fftfreq": lambda n, d: jnp.fft.fftfreq(n) / d, "fft.rfftfreq": lambda n, d: jnp.fft.rfftfreq(n) / d,
    **{f"special.{name}": getattr(special, name)
       for name in "ndtr ndtri erfinv logit xlog1py polygamma gammainc gammaincc betainc i0 i1 i0e i1e".split()},
    "special.logNdtr": log_ndtr, "special.erfcx": lambda x: jnp.exp(x * x) * special.erfc(x),
    "special.betaln": lambda a, b: special.gammaln(a) + special.gammaln(b) - special.gammaln(a + b),
    "nn.rmsNorm": keywords(rms_norm), "nn.groupNorm": keywords(group_norm), "nn.rotary": keywords(rotary),
    "nn.normalize": lambda x, axis=-1, options={}: x / jnp.linalg.norm(x, options.get("ord"), axis, keepdims=True),
    "nn.cosineSimilarity": lambda a, b, axis=-1: optax.cosine_similarity(*jnp.broadcast_arrays(a, b), axis=axis),
    "nn.resize": keywords(resize), "nn.gridSample": keywords(grid_sample), "nn.conv3d": keywords(conv3d),
    "nn.maxPool1d": pool1d(jnp.nanmax), "nn.avgPool1d": pool1d(jnp.nanmean),
    "nn.glu": nn.glu, "nn.selu": nn.selu, "nn.mish": nn.mish, "nn.hardSwish": nn.hard_swish,
    "nn.huber": keywords(optax.huber_loss), "nn.binaryCrossEntropy": optax.sigmoid_binary_cross_entropy,
    "nn.klDivergence": optax.losses.kl_divergence, "nn.ctc": keywords(ctc),
}
