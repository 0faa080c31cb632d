/** The inputs that public functions are tried on. */

import * as ct from "cotangent";
import { broadcastableShapes, shapes, type TensorsOptions, tensors } from "cotangent/proptest";
import fc, { type Arbitrary } from "fast-check";

type T = ct.Tensor;
export type Composite = readonly [f: (...args: T[]) => unknown, inputs: Arbitrary<T[]>];

export const of = (...inputs: (number[] | TensorsOptions)[]): Arbitrary<T[]> =>
  fc.tuple(...inputs.map((input) => tensors(Array.isArray(input) ? { shape: input } : input)));
const filled = (rank: number): Arbitrary<T[]> =>
  of({ shape: shapes({ minRank: rank, maxRank: rank, minSize: 1, maxSize: 3 }) });
export const broadcast = (count: number): Arbitrary<T[]> =>
  broadcastableShapes(count, { maxRank: 2, maxSize: 3 }).chain((list) => of(...list));
export const labels = (shape: number[], max: number): TensorsOptions => ({ shape, dtype: "int32", min: 0, max });
export const complex = (...shape: number[]): TensorsOptions => ({ shape, dtype: "complex128" });
export const within = (min: number, max: number, ...shape: number[]): TensorsOptions => ({ shape, min, max });
export const [VECTOR, MATRIX] = [filled(1), filled(2)];

/** Well conditioned, with eigenvalues and singular values far apart. */
export const separated = (a: T): T =>
  a.mul(0.2).add(ct.diag([2, 5, 8]).slice([0, a.shape[0]], [0, a.shape[1]]).cast(a.dtype));
