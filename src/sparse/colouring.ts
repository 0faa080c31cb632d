/** Colourings. Columns of one colour are seeded together in one forward pass, and rows of one colour in one backward pass. */

import { range } from "../kernels/layout.js";
import { Pattern, transposed } from "./pattern.js";

export interface Colouring {
  /** -1 for what needs no seed. */
  readonly colours: Int32Array;
  readonly count: number;
}

/** The passes that give a derivative. */
export interface Compression {
  readonly columns: Colouring;
  readonly rows: Colouring;
  /** Where each entry is found, among the results of the forward passes and then of the backward ones, laid end to end. */
  readonly places: Int32Array;
}

const none = (size: number): Colouring => ({ colours: new Int32Array(size).fill(-1), count: 0 });

const lengthOf = ({ starts }: Pattern, row: number): number => starts[row + 1] - starts[row];

function longestRow(pattern: Pattern): number {
  let longest = 0;
  for (let i = 0; i < pattern.height; i++) longest = Math.max(longest, lengthOf(pattern, i));
  return longest;
}

const firstFree = (taken: number): number => 31 - Math.clz32(~taken & (taken + 1));

/** Each column takes the first colour that none of its rows has. Colours go 32 at a time, so that a row's are one word. */
function firstFit(pattern: Pattern, most: number): Colouring | null {
  const [{ starts, columns: rows }] = transposed(pattern);
  const { colours } = none(pattern.width);
  let [waiting, count] = [range(pattern.width).filter((j) => starts[j] < starts[j + 1]), 0];
  for (let base = 0; waiting.length > 0; base += 32) {
    if (base >= most) return null;
    const inRow = new Int32Array(pattern.height);
    waiting = waiting.filter((j) => {
      let taken = 0;
      for (let k = starts[j]; k < starts[j + 1] && taken !== -1; k++) taken |= inRow[rows[k]];
      if (taken === -1) return true;
      const colour = firstFree(taken);
      for (let k = starts[j]; k < starts[j + 1]; k++) inRow[rows[k]] |= 1 << colour;
      colours[j] = base + colour;
      count = Math.max(count, colours[j] + 1);
      return false;
    });
  }
  return count <= most ? { colours, count } : null;
}

/** Brélaz's order: next is a column whose neighbours have the most colours. It finds the regular colourings of stencils. */
function bySaturation(pattern: Pattern, most: number): Colouring | null {
  const [{ starts, columns: rows }] = transposed(pattern);
  const { colours } = none(pattern.width);
  const [taken, saturation] = [new Int32Array(pattern.width), new Uint8Array(pattern.width)];
  const queues = range(most + 1).map((): number[] => []);
  const heads = queues.map(() => 0);
  queues[0] = range(pattern.width).filter((j) => starts[j] < starts[j + 1]);
  // It starts where there is least room, as an edge would leave choices that do not fit together later.
  const first = queues[0].reduce((best, j) => (starts[j + 1] - starts[j] > starts[best + 1] - starts[best] ? j : best));
  queues[0].unshift(first);
  let count = 0;
  for (let level = 0; level >= 0; ) {
    if (heads[level] === queues[level].length) {
      queues[level] = [];
      heads[level--] = 0;
      continue;
    }
    const j = queues[level][heads[level]++];
    if (colours[j] >= 0) continue;
    if (level === most) return null;
    colours[j] = firstFree(taken[j]);
    count = Math.max(count, colours[j] + 1);
    const bit = 1 << colours[j];
    for (let k = starts[j]; k < starts[j + 1]; k++)
      for (let entry = pattern.starts[rows[k]]; entry < pattern.starts[rows[k] + 1]; entry++) {
        const other = pattern.columns[entry];
        if (colours[other] >= 0 || taken[other] & bit) continue;
        taken[other] |= bit;
        queues[++saturation[other]].push(other);
        level = Math.max(level, saturation[other]);
      }
  }
  return { colours, count };
}

/** No two columns of a colour share a row. Null if that takes more than `most` colours. */
function colourColumns(pattern: Pattern, most: number): Colouring | null {
  const least = longestRow(pattern);
  if (least > most) return null;
  const plain = firstFit(pattern, most);
  const fewer = Math.min(plain ? plain.count - 1 : most, 32);
  return (least <= fewer && pattern.size > 0 && bySaturation(pattern, fewer)) || plain;
}

/** The rows for which `keeps` holds. The others are empty. */
function someRows(pattern: Pattern, keeps: (length: number) => boolean): Pattern {
  const { height, width, size } = pattern;
  const starts = new Int32Array(height + 1);
  for (let i = 0; i < height; i++) starts[i + 1] = starts[i] + (keeps(lengthOf(pattern, i)) ? lengthOf(pattern, i) : 0);
  if (starts[height] === size) return pattern;
  const columns = new Int32Array(starts[height]);
  for (let i = 0; i < height; i++)
    for (let k = starts[i]; k < starts[i + 1]; k++) columns[k] = pattern.columns[pattern.starts[i] + k - starts[i]];
  return new Pattern(width, starts, columns);
}

/** The lengths past which a row might count as dense: the longest, and each that the next is twice. */
function cutsOf(pattern: Pattern): number[] {
  const lengths = new Set<number>();
  for (let i = 0; i < pattern.height; i++) lengths.add(lengthOf(pattern, i));
  const sorted = [...lengths].filter(Boolean).sort((a, b) => a - b);
  return sorted.filter((length, i) => !(sorted[i + 1] < 2 * length));
}

function compression(
  pattern: Pattern,
  columns: Colouring,
  rows: Colouring,
  isFromRow: (i: number, j: number) => boolean,
): Compression {
  const { height, width, starts, size } = pattern;
  const places = new Int32Array(size);
  for (let i = 0; i < height; i++)
    for (let k = starts[i]; k < starts[i + 1]; k++) {
      const j = pattern.columns[k];
      places[k] = isFromRow(i, j)
        ? columns.count * height + rows.colours[i] * width + j
        : columns.colours[j] * height + i;
    }
  return { columns, rows, places };
}

/** Which kinds of pass a function has rules for. */
export type Modes = "both" | "forward" | "reverse";

/**
 * The fewest passes that are found. Dense rows may go to backward passes and the rest to forward ones, or dense columns to forward
 * passes and the rest to backward ones. Of equal counts, one kind of pass wins, and forward first.
 */
export function compress(pattern: Pattern, modes: Modes): Compression {
  const sides = [pattern, transposed(pattern)[0]];
  const splits = sides
    .flatMap((side, flips) => {
      const cuts = cutsOf(side);
      const allowed = modes === "both" ? cuts : modes === (flips ? "reverse" : "forward") ? cuts.slice(-1) : [];
      return allowed.map((cut) => ({ side, flips, cut, isPure: cut === cuts.at(-1) }));
    })
    .sort((a, b) => a.cut - b.cut || a.flips - b.flips);
  let best = {
    cost: Infinity,
    make: () => compression(pattern, none(pattern.width), none(pattern.height), () => false),
  };
  for (const { side, flips, cut, isPure } of splits) {
    const surcharge = isPure ? flips / 4 : 1 / 2;
    const most = Math.ceil(best.cost - surcharge) - 1;
    if (cut + (isPure ? 0 : 1) > most) continue;
    const dense = isPure
      ? none(side.height)
      : colourColumns(transposed(someRows(side, (length) => length > cut))[0], most - cut);
    const rest =
      dense &&
      colourColumns(
        someRows(side, (length) => length <= cut),
        most - dense.count,
      );
    if (!dense || !rest) continue;
    best = {
      cost: dense.count + rest.count + surcharge,
      make: () =>
        flips
          ? compression(pattern, dense, rest, (_, j) => dense.colours[j] < 0)
          : compression(pattern, rest, dense, (i) => dense.colours[i] >= 0),
    };
  }
  return best.make();
}

/**
 * A star colouring of a symmetric pattern, by Powell and Toint's rounds. Once a column is known its row is too, so later columns
 * may collide there. Dense ones go first, and so cost one colour each.
 */
function starColouring(pattern: Pattern): Colouring {
  const { width, starts, columns } = pattern;
  const { colours } = none(width);
  const claimedIn = new Int32Array(width).fill(-1);
  let waiting = range(width)
    .filter((j) => lengthOf(pattern, j) > 0)
    .sort((a, b) => lengthOf(pattern, b) - lengthOf(pattern, a));
  let count = 0;
  for (; waiting.length > 0; count++)
    waiting = waiting.filter((j) => {
      if (claimedIn[j] === count) return true;
      for (let k = starts[j]; k < starts[j + 1]; k++) if (claimedIn[columns[k]] === count) return true;
      claimedIn[j] = count;
      for (let k = starts[j]; k < starts[j + 1]; k++) if (colours[columns[k]] < 0) claimedIn[columns[k]] = count;
      colours[j] = count;
      return false;
    });
  return { colours, count };
}

/** For a matrix whose values are symmetric too. Each pair of entries is read from the earlier of its two columns. */
export function compressSymmetric(pattern: Pattern): Compression {
  const star = starColouring(pattern);
  const columns = colourColumns(pattern, star.count - 1) ?? star;
  const { height, starts, size } = pattern;
  const places = new Int32Array(size);
  for (let i = 0; i < height; i++)
    for (let k = starts[i]; k < starts[i + 1]; k++) {
      const j = pattern.columns[k];
      const [mine, other] = [columns.colours[j], columns.colours[i]];
      places[k] = mine < other || (mine === other && j <= i) ? mine * height + i : other * height + j;
    }
  return { columns, rows: none(height), places };
}
