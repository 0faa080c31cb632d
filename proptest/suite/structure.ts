/** Sparse and Taylor derivatives, against the dense and the nested ones that they stand for. */

import { concat, grad, hessian, jacfwd, jet, jvp, laplacian, type Tensor, tensor } from "cotangent";
import {
  hessianSparsity,
  jacobianSparsity,
  type SparsityPattern,
  sparseHessian,
  sparseJacobian,
} from "cotangent/sparse";
import { difference } from "../compare.js";
import { drawInput, seededRandom } from "../samples.js";

type Flat = (inputs: readonly Tensor[]) => readonly Tensor[];

const isFloat = ({ dtype }: Tensor): boolean => /float|complex/.test(dtype);

function expectSame(what: string, found: readonly Tensor[], expected: readonly Tensor[]): void {
  const problem = difference(found, expected, 1);
  if (problem) throw new Error(`${what}: ${problem}`);
}

/** `f` from one real vector to another, and the vector of each list of inputs. Other inputs stay those of the first list. */
function onVectors(f: Flat, examples: readonly (readonly Tensor[])[]): [(x: Tensor) => Tensor, Tensor[]] {
  const [first] = examples;
  const parts = (x: Tensor): Tensor[] => (x.dtype.startsWith("complex") ? [x.real(), x.imag()] : [x]);
  const packed = (list: readonly Tensor[]): Tensor =>
    concat([
      tensor([], { dtype: "float64" }),
      ...list
        .filter(isFloat)
        .flatMap(parts)
        .map((x) => x.flatten().cast("float64")),
    ]);
  const g = (vector: Tensor): Tensor => {
    let end = 0;
    const next = ({ size, shape }: Tensor): Tensor => {
      end += size;
      return vector.slice([end - size, end]).reshape(shape);
    };
    return packed(
      f(first.map((x) => (!isFloat(x) ? x : x.dtype.startsWith("complex") ? next(x).complex(next(x)) : next(x)))),
    );
  };
  return [g, examples.map(packed)];
}

function expectCovers(what: string, { shape: [, width], rows, columns }: SparsityPattern, dense: Tensor): void {
  const listed = new Set(Array.from(rows, (row, k) => row * width + columns[k]));
  const missing = dense.data().findIndex((value, place) => value !== 0 && !listed.has(place));
  if (missing >= 0)
    throw new Error(`${what} lacks the nonzero at [${Math.floor(missing / width)}, ${missing % width}]`);
}

/** A pattern that is found at the first example holds at all, and the sparse derivatives are the dense ones. */
export function checkSparse(f: Flat, examples: readonly (readonly Tensor[])[]): void {
  const [g, points] = onVectors(f, examples);
  const total = (x: Tensor): Tensor => g(x).sin().sum();
  for (const [name, h, sparsity, sparse, dense] of [
    ["Jacobian", g, jacobianSparsity, sparseJacobian, jacfwd],
    ["Hessian", total, hessianSparsity, sparseHessian, hessian],
  ] as const) {
    const [pattern, compressed] = [sparsity(h, points[0]), sparse(h)];
    for (const x of points) {
      const expected = dense(h)(x);
      expectCovers(`the ${name}'s pattern`, pattern, expected);
      expectSame(`the sparse ${name} differs from the dense one`, [compressed(x).toDense()], [expected]);
    }
  }
}

/** `jet` equals nested `jvp` along a random polynomial path, and `laplacian` the Hessian's trace. */
export function checkTaylor(f: Flat, inputs: readonly Tensor[], order: number, seed: number): void {
  const [g, [x]] = onVectors(f, [inputs]);
  const random = seededRandom(seed);
  const series = Array.from({ length: order }, () => drawInput({ shape: x.shape, range: [-1, 1] }, random));
  let along = (t: Tensor): Tensor =>
    g(
      series
        .reduceRight(
          (rest, term, k) =>
            rest
              .add(term)
              .mul(t)
              .div(k + 1),
          x.zerosLike(),
        )
        .add(x),
    );
  const expected = series.map(() => {
    const lower = along;
    along = (t) => jvp(lower, [t], [1])[1];
    return along(tensor(0, { dtype: "float64" }));
  });
  expectSame("jet differs from nested jvp", jet(g, [x], [series])[1], expected);
  const total = (y: Tensor): Tensor => g(y).sin().sum();
  expectSame("laplacian differs from the Hessian's trace", [laplacian(total)(x)], [jacfwd(grad(total))(x).trace()]);
}
