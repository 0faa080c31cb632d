/** Scales for the rows and the columns of a matrix, so that its pivots can be compared. They are powers of 2, which round nothing. */

export interface Scaled {
  readonly values: Float64Array;
  /** The factors of the rows, then those of the columns. */
  readonly scales: readonly Float64Array[];
}

/** From the least that there is. */
const POWERS = /* @__PURE__ */ Float64Array.from({ length: 2098 }, (_, i) => 2 ** (i - 1074));

const reciprocalOf = (size: number): number =>
  size > 0 ? POWERS[Math.min(1074 - Math.round(Math.log2(size)), POWERS.length - 1)] : 1;

/**
 * Brings the greatest entry of each line of one side near 1, then of the other.
 * @param lines The row, then the column, of each entry.
 * @param start Factors for both sides, which come before that.
 */
function equilibrated(given: Float64Array, lines: readonly Int32Array[], first: number, start: Float64Array): Scaled {
  const [[rows, columns], values, scales] = [lines, given.slice(), [start.slice(), start.slice()]];
  for (let k = 0; k < values.length; k++) values[k] = values[k] * start[rows[k]] * start[columns[k]];
  for (const side of [first, 1 - first]) {
    const [line, factors] = [lines[side], new Float64Array(start.length)];
    for (let k = 0; k < values.length; k++) factors[line[k]] = Math.max(factors[line[k]], Math.abs(values[k]));
    for (let i = 0; i < factors.length; i++) scales[side][i] *= factors[i] = reciprocalOf(factors[i]);
    for (let k = 0; k < values.length; k++) values[k] *= factors[line[k]];
  }
  return { values, scales };
}

/** Of scalings that keep all entries below 1, the better leaves the greater determinant. */
const gainOf = ({ scales }: Scaled): number =>
  scales.reduce((total, side) => side.reduce((sum, scale) => sum + Math.log2(scale), total), 0);

/** Where sizes vary, it undoes units that were put on the rows, on the columns, or on both alike, whichever fits best. */
export function scaled(values: Float64Array, lines: readonly Int32Array[], n: number): Scaled {
  const ones = new Float64Array(n).fill(1);
  const byRows = equilibrated(values, lines, 0, ones);
  if (byRows.scales.every((side) => side.every((scale) => scale < 256 * side[0] && side[0] < 256 * scale)))
    return byRows;
  const byDiagonal = ones.slice();
  for (let k = 0; k < values.length; k++)
    if (lines[0][k] === lines[1][k]) byDiagonal[lines[0][k]] = reciprocalOf(Math.sqrt(Math.abs(values[k])));
  return [equilibrated(values, lines, 1, ones), equilibrated(values, lines, 0, byDiagonal)].reduce(
    (best, other) => (gainOf(other) > gainOf(best) && other.values.every(Number.isFinite) ? other : best),
    byRows,
  );
}
