/** The composites that are no methods: NumPy's and SciPy's everyday functions, further layers, and samplers. */

import * as ct from "cotangent";
import * as nn from "cotangent/nn";
import * as special from "cotangent/special";
import { type Composite, complex, labels, MATRIX, of, separated, VECTOR, within } from "./inputs.js";

const { fft, linalg, random } = ct;
const key = random.key(1);
const MODES = ["edge", "wrap", "reflect", "symmetric"] as const;

const ARRAYS: Record<string, Composite> = {
  axes: [
    (x) =>
      [x.T, x.mT, ct.matrixTranspose(x), x.moveAxis(0, 1), x.swapAxes(0, 1), x.flatten(), ...x.unstack()].map(ct.sin),
    MATRIX,
  ],
  repeat: [(x) => [x.repeat(2, 0), x.repeat([2, 0, 1], 1), x.slice("...", 1)].map(ct.sin), of([2, 3])],
  assembly: [
    (a, b, c) =>
      [...ct.meshgrid(a, b), ...ct.broadcastArrays(a, c), ct.kron(a, b), ct.blockDiag(a, b), ct.fullLike(a, c)].map(
        ct.sin,
      ),
    of([2], [3], []),
  ],
  "padding modes": [(x) => MODES.map((mode) => x.pad([[4, 1]], 0, { mode }).sin()), VECTOR],
  products: [(a, b) => [a.dot(b.T), ct.vecdot(a, b, 0), ct.tensordot(a, b), ct.cross(a, b)], of([2, 3], [2, 3])],
  calculus: [(y, x) => [y.diff(2).sin(), ct.trapezoid(y, x), ct.polyval(y, x)], of([3], [3])],
  interp: [(x, steps, values) => ct.interp(x.add(2), steps.cumsum(), values), of([3], within(0.5, 2, 3), [3])],
  "running extremes": [(x) => [ct.cummax(x, 0).sin(), ct.cummin(x).sin(), ct.logCumSumExp(x.mul(9), 1)], MATRIX],
  quantile: [(x, q) => [ct.median(x).sin(), ct.quantile(x, q, 1)], of([2, 3], within(0.05, 0.95))],
  cov: [(x, y) => ct.cov(x, y), of([2, 3], [3])],
  "missing values": [
    (x) => [ct.nanSum, ct.nanMean, ct.nanToNum].map((f) => f(x.mul([1, Number.NaN, 1]).sin())),
    of([3]),
  ],
  "parts of floats": [
    (a, b) => [ct.copysign(a, b), ct.exp2(a), ct.trunc(a).mul(b), ct.floorDivide(a, b.add(4)).mul(a)],
    of([3], [3]),
  ],
  descending: [(x) => x.sort(0, { descending: true }).sin(), MATRIX],
  "fft over axes": [
    (z) =>
      [fft.fft2(z), fft.ifft2(z), fft.fftn(z, [3], [0]), fft.ifftn(z), fft.irfft2(z), fft.irfftn(z), fft.hfft(z)].map(
        ct.square,
      ),
    of(complex(2, 2)),
  ],
  "rfft over axes": [
    (x) => [fft.rfft2(x), fft.rfftn(x), fft.ihfft(x), fft.fftshift(x), fft.ifftshift(x)].map(ct.square),
    of([2, 3]),
  ],
};

const MATRICES: Record<string, Composite> = {
  spectra: [(a) => [linalg.eigvalsh(separated(a)), linalg.svdvals(separated(a))], of([3, 3])],
  matrixNorm: [
    (a) => (["fro", "nuc", 2, 1, -Infinity] as const).map((ord) => linalg.matrixNorm(separated(a), { ord })),
    of([3, 2]),
  ],
  lu: [(a) => [linalg.lu(separated(a).flip(0)), linalg.lu(separated(a).T)], of([3, 2])],
  "more solves": [
    (a, b) => [linalg.choleskySolve(separated(a), b), linalg.solveTriangular(a, b, { unitDiagonal: true })],
    of([3, 3], [3]),
  ],
  pinv: [(a, b) => [linalg.pinv(separated(a).T), linalg.lstsq(separated(a), b)], of([3, 2], [3])],
  expm: [(a) => linalg.expm(a.mul(2)), of([2, 2])],
  matrixPower: [(a) => [linalg.matrixPower(a, 3), linalg.matrixPower(separated(a), -2)], of([2, 2])],
  solveTridiagonal: [(l, d, u, b) => linalg.solveTridiagonal(l, d.add(9), u, b), of([2], [3], [2], [3])],
  "complex matrices": [
    (a, b) => [linalg.solve(separated(a), b), linalg.inv(separated(a)), linalg.det(a)],
    of(complex(2, 2), complex(2)),
  ],
  "full factors": [
    (a) => [...linalg.qr(separated(a), { full: true }), ...linalg.svd(separated(a), { full: true })].map(ct.square),
    of([3, 2]),
  ],
};

const SPECIAL: Record<string, Composite> = {
  ndtr: [(x) => [special.ndtr(x), special.logNdtr(x.mul(20))], VECTOR],
  polygamma: [(x) => [special.polygamma(0, x), special.polygamma(3, x)], of(within(0.5, 9, 2))],
  betaln: [special.betaln, of(within(0.2, 30, 2), within(0.2, 30, 2))],
  gammainc: [(a, x) => [special.gammainc(a, x), special.gammaincc(a, x)], of(within(0.2, 14, 2), within(0.1, 14, 2))],
  betainc: [special.betainc, of(within(0.3, 14, 2), within(0.3, 14, 2), within(0.05, 0.95, 2))],
  bessel: [(x) => [special.i0, special.i1, special.i0e, special.i1e].map((f) => f(x)), VECTOR],
  // The gamma family's draws are not their quantiles, so differences cannot check them. test/random does.
  truncatedNormal: [
    (low, width) => random.truncatedNormal(key, low.mul(3), low.mul(3).add(width)),
    of([2], within(0.1, 3, 2)),
  ],
  multivariateNormal: [(mean, a) => random.multivariateNormal(key, mean, separated(a), [2]), of([2], [2, 2])],
  choice: [(x) => random.choice(key, x, [4], { p: [1, 2, 3] }).sin(), of([3])],
};

const LAYERS: Record<string, Composite> = {
  rmsNorm: [(x, scale) => nn.rmsNorm(x, scale, { epsilon: 0.1 }), of([2, 3], [3])],
  groupNorm: [(x, scale, offset) => nn.groupNorm(x, 2, scale, offset, { epsilon: 0.1 }), of([1, 2, 4], [4], [4])],
  normalize: [(a, b) => [nn.normalize(a), nn.cosineSimilarity(a, b)], of(within(0.2, 2, 2, 2), within(-2, -0.2, 2))],
  rotary: [(x, positions) => [nn.rotary(x, positions), nn.rotary(x, { interleaved: true })], of([2, 4], [2])],
  resize: [
    (x) => (["nearest", "bilinear", "bicubic"] as const).map((method) => nn.resize(x, [2, 3], { method }).sin()),
    of([3, 2, 1]),
  ],
  gridSample: [
    (x, grid) => [nn.gridSample(x, grid), nn.gridSample(x, grid, { method: "bicubic", padding: "reflection" })],
    of([1, 2, 2, 1], within(-1.3, 1.3, 1, 2, 2)),
  ],
  conv3d: [(x, w) => nn.conv3d(x, w, { padding: "same" }), of([1, 2, 2, 1, 1], [2, 2, 1, 1, 1])],
  "pooling options": [
    (x) =>
      [
        ...nn.maxPool1d(x, 2, { dilation: 2, ceilMode: true, indices: true }),
        nn.avgPool1d(x, 3, { padding: 1, countPadding: true }),
      ].map(ct.sin),
    of([1, 6, 1]),
  ],
  activations: [(x) => [nn.glu, nn.selu, nn.mish, nn.hardSwish].map((f) => f(x.mul(2))), of([4])],
  losses: [
    (x, y) => [nn.huber(x, y), nn.binaryCrossEntropy(x, y), nn.klDivergence(x, y)],
    of([3], within(0.1, 0.9, 3)),
  ],
  ctc: [(x, i) => nn.ctc(x, i.add(1)), of([4, 3], labels([2], 1))],
  "crossEntropy options": [
    (x, weight, i) => x.crossEntropy(i, { weight, ignoreIndex: 1, labelSmoothing: 0.2 }),
    of([2, 3], [3], labels([2], 2)),
  ],
  "attention options": [
    (q, k, bias, scale) => q.attention(k, k.sin(), { bias, scale }),
    of([4, 1, 2], [2, 2, 2], [2], []),
  ],
};

export const EVERYDAY: Record<string, Composite> = { ...ARRAYS, ...MATRICES, ...SPECIAL, ...LAYERS };
