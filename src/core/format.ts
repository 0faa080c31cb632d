import { DTYPES, type DType } from "../kernels/dtype.js";
import { range, sizeOf } from "../kernels/layout.js";
import { HALF_FORMATS } from "./half.js";
import type { TensorType } from "./type.js";

/** Past this many elements, only the ends of each long axis are shown. */
const SHOWN_IN_FULL = 200;
const EDGE = 3;

/** The fewest digits that read back as the same value of a dtype narrower than float64. */
function shortest(value: number, dtype: DType): string {
  const half = HALF_FORMATS[dtype];
  // 65504 would also read back from 65500, which misleads.
  if (Number.isInteger(value) && Math.abs(value) < 1e6) return String(value);
  for (let digits = 1; digits < 9; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if ((half ? half.decode(half.encode(rounded)) : Math.fround(rounded)) === value) return String(rounded);
  }
  return String(Number(value.toPrecision(9)));
}

export function formatValues({ shape, dtype }: TensorType, values: ArrayLike<number>): string {
  const { kind, element } = DTYPES[dtype];
  const real = (value: number): string =>
    element === "f32" || element === "u16" ? shortest(value, dtype) : String(value);
  const cell = (at: number): string => {
    if (kind !== "complex") return kind === "bool" ? String(values[at] !== 0) : real(values[at]);
    return `${real(values[2 * at])}${values[2 * at + 1] < 0 ? "" : "+"}${real(values[2 * at + 1])}i`;
  };
  if (sizeOf(shape) === 0) return "[]";
  const isLong = sizeOf(shape) > SHOWN_IN_FULL;
  const block = (axis: number, start: number): string => {
    if (axis === shape.length) return cell(start);
    const size = shape[axis];
    const shown = isLong && size > 2 * EDGE ? [...range(EDGE), -1, ...range(EDGE, size - EDGE)] : range(size);
    const items = shown.map((index) => (index < 0 ? "..." : block(axis + 1, start * size + index)));
    return `[${items.join(axis === shape.length - 1 ? ", " : `,\n${" ".repeat(axis + 1)}`)}]`;
  };
  return block(0, 0);
}
