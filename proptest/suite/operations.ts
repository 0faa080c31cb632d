/** The operations of random programs. Each takes any two tensors of rank 2 or less, and keeps values of about unit size. */

import { concat, einsum, stack, type Tensor, tensor, where } from "cotangent";

/** `k` is any whole number, from which the operation takes its choices. */
export type Operation = (a: Tensor, b: Tensor, k: number) => Tensor;

export const matrix = (x: Tensor): Tensor => (x.ndim === 2 ? x : x.reshape([1, x.size]));

/** Brings `x` to `shape`, by a transpose if that does it, and else by means and broadcasts. */
export function shaped(x: Tensor, shape: readonly number[]): Tensor {
  if (`${x.shape}` === `${shape}`) return x;
  const [rows, columns] = [1, 1, ...shape].slice(-2);
  let y = matrix(x);
  if (y.shape[0] !== rows && (y.shape[0] === columns || y.shape[1] === rows)) y = y.transpose();
  const axes = [rows, columns].flatMap((size, axis) => (y.shape[axis] === size || y.shape[axis] === 1 ? [] : [axis]));
  return (axes.length > 0 ? y.mean(axes, { keepDims: true }) : y).broadcastTo([rows, columns]).reshape(shape);
}

/** Leaves broadcasting to the operation wherever the shapes allow it. */
function beside(a: Tensor, b: Tensor): Tensor {
  const clashes = b.shape.some((size, axis) => {
    const other = a.shape[axis + a.ndim - b.ndim] ?? 1;
    return size !== other && size !== 1 && other !== 1;
  });
  return clashes ? shaped(b, a.shape) : b;
}

const binary =
  (f: (a: Tensor, b: Tensor) => Tensor): Operation =>
  (a, b) =>
    f(a, beside(a, b));

const along =
  (f: (x: Tensor, axis: number, size: number, k: number, b: Tensor) => Tensor): Operation =>
  (a, b, k) =>
    f(matrix(a), k % 2, matrix(a).shape[k % 2], k >> 1, b);

/** Some repeat, and some count from the end. */
const indices = (count: number, size: number, k: number): Tensor =>
  tensor(Int32Array.from({ length: count }, (_, i) => ((i * i + k) % (2 * size)) - size));

const kept = (k: number) => ({ keepDims: k % 2 === 0 });

export const OPERATIONS: Record<string, Operation> = {
  same: (a) => a,
  sin: (a) => a.sin(),
  mul: binary((a, b) => a.mul(b.tanh())),
  add: binary((a, b) => a.add(b)),
  sub: binary((a, b) => a.sub(b.mul(0.7))),
  div: binary((a, b) => a.div(b.square().add(1))),
  square: (a) => a.mul(a).add(1).log(),
  exp: (a) => a.cos().exp(),
  softplus: (a) => a.softplus(),
  gelu: (a) => a.gelu(),
  relu: (a) => a.sub(0.0123).relu(),
  pow: binary((a, b) => a.sigmoid().add(0.5).pow(b.sin())),
  maximum: binary((a, b) => a.maximum(b.add(0.0371))),
  logAddExp: binary((a, b) => a.logAddExp(b)),
  where: binary((a, b) => where(a.greater(0.1234), a.sin(), b)),
  constant: (a) => a.onesLike().mul(0.3),
  number: (a, _, k) => a.mul(k % 3).add(k % 2),
  transpose: (a) => a.transpose(),
  flatten: (a) => matrix(a).transpose().reshape([-1]).sin().reshape(a.shape),
  broadcast: (a, b) => shaped(a, b.shape),
  total: (a) => a.mean(),
  element: (a, _, k) => a.reshape([-1]).slice(k % a.size),
  mean: along((x, axis, _, k) => x.mean(axis, kept(k))),
  max: along((x, axis, _, k) => x.max(axis, kept(k))),
  prod: along((x, axis, size, k) => x.sin().div(size).add(1).prod(axis, kept(k))),
  variance: along((x, axis, _, k) => x.sin().variance(axis, kept(k))),
  logSumExp: along((x, axis, _, k) => x.logSumExp(axis, kept(k))),
  softmax: along((x, axis) => x.softmax(axis)),
  cumsum: along((x, axis, size) => x.cumsum(axis).div(size)),
  cumprod: along((x, axis) => x.cos().cumprod(axis)),
  sort: along((x, axis) => x.sort(axis)),
  flip: along((x, axis) => x.flip(axis)),
  roll: along((x, axis, _, k) => x.roll(k, axis)),
  row: along((x, axis, size, k) => (axis === 0 ? x.slice(k % size) : x.slice(null, k % size))),
  stride: along((x, axis, _, k) => (axis === 0 ? x.slice([null, null, -2]) : x.slice(null, [0, null, 1 + (k % 3)]))),
  pad: along((x, axis, _, k) =>
    x.pad(
      [axis, 1 - axis].map((on): [number, number] => [on * (k % 3), on]),
      0.5,
    ),
  ),
  take: along((x, axis, size, k) => x.take(indices(size, size, k), axis)),
  scatter: along((x, axis, size, k, b) => x.scatterAdd(indices(size, size, k), shaped(b, x.shape), axis).sin()),
  concat: along((x, axis, size, _, b) => concat([x, shaped(b, x.shape)], axis).take(indices(size, 2 * size, 1), axis)),
  stack: (a, b, k) => stack([a, shaped(b, a.shape), a.cos()], k % (a.ndim + 1)).mean(k % (a.ndim + 1)),
  pieces: (a) =>
    [0, 1, 2, 3].reduce(
      (y, i) =>
        y.add(
          a
            .reshape([-1])
            .slice((7 * i) % a.size)
            .sin(),
        ),
      a.mul(0.5),
    ),
  triangle: (a, _, k) => matrix(a).tril((k % 3) - 1),
  matmul(a, b) {
    const [x, y] = [matrix(a), matrix(b)];
    const inner = x.shape[1];
    return x
      .matmul(shaped(y, [inner, y.shape[y.shape[0] === inner ? 1 : 0]]))
      .div(inner)
      .tanh();
  },
  gram: (a, b) => einsum("ij,kj,kl->il", matrix(a).sin(), shaped(b, matrix(a).shape), matrix(a)).div(a.size),
};
