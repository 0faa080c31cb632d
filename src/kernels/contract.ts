import { range, sizeOf } from "./layout.js";
import { type AxisSource, type Lazy, literal, map, operate, reduce, reindex, reshape, typeOf } from "./lazy.js";

/** How many axes each group has. The right operand's remaining axes are the columns. */
export interface ContractionAxes {
  readonly batch: number;
  readonly rows: number;
  readonly depth: number;
}

/**
 * [batch, rows, depth] times [batch, depth, columns], where each group is any number of strided axes.
 * Matrix products, attention's heads and convolution's sliding windows are all this, with no copy.
 */
export function contract(a: Lazy, b: Lazy, { batch, rows, depth }: ContractionAxes): Lazy {
  const type = typeOf(a);
  const left = a.shape.slice(0, batch + rows);
  const inner = a.shape.slice(batch + rows);
  const columns = b.shape.slice(batch + depth);
  const shape = [...left, ...columns];
  if (sizeOf(shape) * sizeOf(inner) === 0) return literal(type, 0, shape);

  // Batch axes along which b repeats are more rows, and share one packing of b.
  let shared = batch;
  while (shared > 0 && b.strides[shared - 1] === 0) shared--;
  const along = (count: number, start: number): AxisSource[] => range(count, start).map((axis) => [axis, 1]);
  const repeated = (count: number): AxisSource[] => range(count).map(() => null);

  // With no tile to fill, a product is a sum of elementwise products, and fuses as one.
  if (type[0] !== "f" || Math.min(sizeOf(left.slice(shared)), sizeOf(inner), sizeOf(columns)) === 1) {
    const domain = [...a.shape, ...columns];
    const products = map(
      (x, y) => x.mul(y),
      [
        reindex(a, domain, [...along(a.shape.length, 0), ...repeated(columns.length)]),
        reindex(b, domain, [...along(batch, 0), ...repeated(rows), ...along(depth + columns.length, batch)]),
      ],
    );
    return reshape(reduce("add", products, range(depth, batch + rows)), shape);
  }

  const right = reindex(
    b,
    [...left.slice(0, shared), ...inner, ...columns],
    [...along(shared, 0), ...along(depth + columns.length, batch)],
  );
  return operate(
    { kind: "contract", batch: shared, rows: left.length - shared, depth },
    [a, right],
    [{ type, shape }],
  )[0];
}
