/** The discrete Fourier transform of rows, as views and fused maps, so that every back end runs it. */

import { every, mapComplex, type Parts } from "../kernels/complex-arrays.js";
import { type Expr, type FloatType, select } from "../kernels/expr.js";
import { range, type Shape } from "../kernels/layout.js";
import { affine, assemble, broadcast, type Lazy, literal, map, reshape, typeOf } from "../kernels/lazy.js";
import { type Complex, product } from "../kernels/math/complex.js";
import { sinCos } from "../kernels/math/trigonometric.js";

const RADICES = [4, 2, 3, 5, 7];

/** The radix of each pass. Null if `length` has a larger prime factor. */
export function radicesOf(length: number): number[] | null {
  const radices: number[] = [];
  let rest = length;
  // The passes of radix 4 come last, where runs of neighbours are short and a pass costs most.
  for (const radix of RADICES) for (; rest % radix === 0; rest /= radix) radices.unshift(radix);
  return rest === 1 ? radices : null;
}

const positions = (shape: Shape, strides: number[], offset = 0): Lazy => affine(shape, { strides, offset });

/**
 * exp(-2πi j k / order). Whole and quarter turns are taken off in integers, which is exact even where the product wraps,
 * so float32 roots are as accurate at the end of a long table as at its start.
 */
function roots(type: FloatType, j: Lazy, k: Lazy, order: number): Parts {
  const root = ([a, b]: Complex, [n]: Complex): Complex => {
    const turns = (x: Expr): Expr => x.div(n.to(type));
    const rest = (x: Expr, whole: Expr): Expr => x.sub(whole.to("i32").mul(n));
    const within = rest(a.mul(b), turns(a.to(type).mul(b.to(type))).nearest());
    const quarters = turns(within.to(type)).mul(4).nearest();
    const { sine, cosine } = sinCos({ k: quarters, r: turns(rest(within.mul(4), quarters).to(type)).mul(Math.PI / 2) });
    return [cosine, sine.neg()];
  };
  return mapComplex(root, [[j, k], [literal("i32", order, j.shape)]]);
}

/** One part of output `k` of a small transform, from the parts of its inputs in turn. */
function butterfly(k: number, part: number, inputs: readonly Expr[]): Expr {
  const radix = inputs.length / 2;
  return inputs.reduce((total, x, i) => {
    const angle = (2 * Math.PI * ((((i >> 1) * k + (radix >> 1)) % radix) - (radix >> 1))) / radix;
    const weight = i % 2 === part ? Math.cos(angle) : Math.sin(part ? -angle : angle);
    if (i < 2 || Math.abs(weight) < 1e-9) return total;
    return total[weight < 0 ? "sub" : "add"](Math.abs(weight) === 1 ? x : x.mul(Math.abs(weight)));
  }, inputs[part]);
}

const times = (z: Parts, factor: Parts): Parts =>
  mapComplex(product, [z, factor.map((plane) => broadcast(plane, z[0].shape))]);

/** Stockham's pass. `z` is [rows, done, rest]: the transforms, each of length `done`, of `rest` interleaved subsequences. */
function pass(z: Parts, radix: number): Parts {
  const [rows, done, rest] = z[0].shape;
  const run = rest / radix;
  const table = [radix - 1, done, 1];
  const type = typeOf(z[0]) as FloatType;
  const twiddles = roots(type, positions(table, [1, 0, 0], 1), positions(table, [0, 1, 0]), done * radix);
  const inputs = range(radix).flatMap((q) => {
    const parts = z.map((plane) => every(plane, 2, q * run, run));
    if (q === 0 || done === 1) return mapComplex((same) => same, [parts]);
    return times(
      parts,
      twiddles.map((plane) => every(plane, 0, q - 1, 1)),
    );
  });
  return z.map((_, part) =>
    assemble(
      [rows, radix * done, run],
      range(radix).map((k) => ({
        value: map((...values) => butterfly(k, part, values), inputs),
        place: (result) => every(result, 1, k * done, done),
      })),
    ),
  );
}

/** Bluestein's method: between two chirps, the transform is a convolution, which may be padded to an easy length. */
function byConvolution(z: Parts): Parts {
  const [rows, length] = z[0].shape;
  const type = typeOf(z[0]) as FloatType;
  const padded = paddedLength(length);
  const [index, size] = [positions([1, padded], [0, 1]), literal("i32", padded, [1, padded])];
  const lag = map((i, n) => select(i.lt(n.sub(i)), i, n.sub(i)), [index, size]);
  const chirp = roots(type, lag, lag, 2 * length);
  const head = (plane: Lazy): Lazy => every(plane, 1, 0, length);
  const zeros = literal(type, 0, [rows, padded]);
  const signal = times(z, chirp.map(head)).map((value) => assemble(zeros.shape, [{ value, place: head }], zeros));
  const filter = mapComplex(([a, b], [n]) => [a.div(n.to(type)), b.neg().div(n.to(type))], [chirp, [size]]);
  return times(inverseRows(times(transformRows(signal), transformRows(filter))).map(head), chirp.map(head));
}

/** The least power of two, or three quarters of one, that holds the convolution. */
function paddedLength(length: number): number {
  const power = 2 ** (32 - Math.clz32(2 * length - 2));
  return 0.75 * power >= 2 * length - 1 ? 0.75 * power : power;
}

/** The transform of each row of `z`, which is [rows, length]. */
export function transformRows(z: Parts): Parts {
  const [rows, length] = z[0].shape;
  const shaped = (parts: Parts, shape: Shape): Parts => parts.map((plane) => reshape(plane, shape));
  const radices = radicesOf(length);
  return radices ? shaped(radices.reduce(pass, shaped(z, [rows, 1, length])), [rows, length]) : byConvolution(z);
}

/** Without the division by the length. Exchanging the parts before and after reverses the direction. */
export function inverseRows([real, imaginary]: Parts): Parts {
  return [...transformRows([imaginary, real])].reverse();
}
