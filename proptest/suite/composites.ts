/** Public functions that are made of several primitives, with the inputs to try them on. */

import * as ct from "cotangent";
import { assertGradients } from "cotangent/proptest";
import { EVERYDAY } from "./everyday.js";
import { broadcast, type Composite, complex, labels, MATRIX, of, separated, VECTOR } from "./inputs.js";

export const COMPOSITES: Record<string, Composite> = {
  ...EVERYDAY,
  "broadcast arithmetic": [(a, b, c) => a.mul(b).sub(c).div(b.square().add(1)), broadcast(3)],
  where: [(a, b, c) => ct.where(a.greater(0.37), b.sin(), c), broadcast(3)],
  clip: [(x, low) => x.clip(low.sub(3.1), 0.9), broadcast(2)],
  scatter: [
    (x, updates, indices) =>
      (["set", "add", "mul"] as const).map((reduce) => ct.scatter(x, indices, updates, 0, { reduce })),
    of([3, 2], [4, 2], labels([4], 2)),
  ],
  segmentSum: [(x, ids) => ct.segmentSum(x, ids, 3), of([4, 2], labels([4], 2))],
  dynamicSlice: [(x, starts) => ct.dynamicSlice(x, starts, [2, 1]), of([3, 3], labels([2], 1))],
  dynamicUpdateSlice: [ct.dynamicUpdateSlice, of([3, 3], [1, 2], labels([2], 1))],
  associativeScan: [(x) => ct.associativeScan(ct.matmul, x), of([5, 2, 2])],
  elu: [(x) => x.elu(), VECTOR],
  gelu: [(x) => [x.gelu(), x.gelu({ approximate: true })], VECTOR],
  leakyRelu: [(x) => x.leakyRelu(0.2), VECTOR],
  logSigmoid: [(x) => x.mul(20).logSigmoid(), VECTOR],
  mean: [(x) => [x.mean(), x.mean(0), x.sum(-1, { keepDims: true })], MATRIX],
  variance: [(x) => [x.variance(1), x.variance(null, { ddof: 1 })], of([2, 3])],
  std: [(x) => x.std(), of([4])],
  norm: [(x) => [1, 2, 3, Infinity].map((ord) => x.norm(null, { ord })), VECTOR],
  prod: [(x) => [x.prod(), x.prod(0), x.cumprod(1)], MATRIX],
  logSumExp: [(x) => [x.mul(30).logSumExp(1), x.softmax(0), x.logSoftmax()], MATRIX],
  sort: [(x) => [x.sort(0), x.topK(1)], MATRIX],
  layout: [(x) => [x.flip().tile([2, 1]).roll(1).sin(), x.expandDims(1).squeeze(1).transpose().square()], MATRIX],
  pad: [(x) => x.pad([[1, 2]], 0.5).sin(), VECTOR],
  split: [(x, y) => ct.concat([...x.split(2, 1).reverse(), ct.stack([y, y.sin()])], 1).square(), of([2, 4], [3])],
  diagonals: [(x) => [x.trace(), x.diagonal(1).diag(), x.tril(), x.triu(1)].map(ct.sin), of([3, 3])],
  slice: [(x) => x.slice([null, null, -2], 1).exp(), of([3, 2])],
  take: [(x, i, u) => [x.take(i), x.scatterAdd(i, u)].map(ct.sin), of([3, 2], labels([4], 2), [4, 2])],
  takeAlongAxis: [(x, i) => x.takeAlongAxis(i, 1).sin(), of([2, 3], labels([2, 2], 2))],
  matmul: [(a, b, v) => [a.matmul(b), a.matmul(v), v.outer(v)], of([2, 1, 2, 3], [2, 3, 1], [3])],
  einsum: [(a, b, c) => ct.einsum("iij,jk,k->ki", a, b, c), of([2, 2, 3], [3, 2], [2])],
  crossEntropy: [(x, i) => x.crossEntropy(i), of([2, 3], labels([2], 2))],
  fusedBatchNorm: [(x, scale, offset) => x.fusedBatchNorm(scale, offset, { epsilon: 0.1 }), of([3, 2], [2], [2])],
  "complex arithmetic": [(z, w, x) => [z.mul(w).add(x).abs(), z.div(w.add(5)).sum()], of(complex(2), complex(2), [2])],
  "complex parts": [
    (x, y) => [ct.complex(x.add(3), y)].flatMap((z) => [z.angle(), z.conj().sign(), z.imag()]),
    of([2], [2]),
  ],
  "complex functions": [(z) => [z.exp(), z.add(3).log(), z.add(3).sqrt(), z.sin(), z.mul(0.3).tanh()], of(complex(2))],
  "complex reductions": [
    (z, w) => [z.prod(0), z.mean(), z.cumsum(1), z.matmul(w), z.norm()],
    of(complex(2, 2), complex(2)),
  ],
  fft: [(z) => [ct.fft.fft(z).square(), ct.fft.ifft(z, 4), ct.fft.irfft(z)], of(complex(3))],
  rfft: [(x) => [ct.fft.rfft(x).square(), ct.fft.rfft(x, 4)], of([5])],
  cholesky: [(a) => ct.linalg.cholesky(separated(a)), of([3, 3])],
  solve: [(a, b) => [ct.linalg.solve(separated(a), b), ct.linalg.solveTriangular(separated(a), b)], of([3, 3], [3, 1])],
  inv: [(a) => [ct.linalg.inv(separated(a)), ct.linalg.slogdet(separated(a))], of([3, 3])],
  det: [(a) => ct.linalg.det(a), of([3, 3])],
  // Vectors are squared, because their signs are arbitrary.
  qr: [(a) => ct.linalg.qr(separated(a)).map(ct.square), of([3, 2])],
  eigh: [(a) => ct.linalg.eigh(separated(a)).map(ct.square), of([3, 3])],
  svd: [(a) => ct.linalg.svd(separated(a)).map(ct.square), of([3, 2])],
  symmetricFunction: [(a, k) => ct.linalg.symmetricFunction(a, (w) => w.mul(k).sin()), of([3, 3], [])],
  polar: [(a) => [ct.linalg.polar(separated(a)), ct.linalg.polar(separated(a).transpose())], of([3, 2])],
  conv1d: [(x, w) => x.conv1d(w, { stride: 2, padding: "same" }), of([1, 4, 2], [2, 2, 1])],
  conv2d: [(x, w) => x.conv2d(w, { padding: "same", groups: 2 }), of([1, 2, 3, 2], [2, 2, 1, 2])],
  convTranspose2d: [(x, w) => x.convTranspose2d(w, { stride: 2 }), of([1, 2, 2, 1], [2, 2, 1, 1])],
  pooling: [(x) => [x.maxPool2d(2, { stride: 1 }), x.avgPool2d(2, { padding: "same" })].map(ct.sin), of([1, 3, 2, 1])],
  layerNorm: [(x, scale, offset) => x.layerNorm(scale, offset, { epsilon: 0.1 }), of([2, 3], [3], [3])],
  attention: [(q, k, v) => q.attention(k, v, { causal: true }), of([1, 2, 1, 2], [1, 2, 1, 2], [1, 2, 1, 2])],
  dropout: [(x) => ct.dropout(ct.random.key(1), x, 0.3).sin(), of([6])],
};

export function checkComposite(name: string, seed: number, numRuns: number): void {
  const [f, inputs] = COMPOSITES[name];
  assertGradients(f, inputs, { seed, numRuns });
}
