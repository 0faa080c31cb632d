/** Windows that slide over images, `[..., height, width, channels]`, as views; and the way back from windows to pixels. */

import { range, type Shape } from "./layout.js";
import { type ArrayType, assemble, type Lazy, literal, type Node, reindex, reshape, typeOf } from "./lazy.js";

/** Along one axis: tap `i` of window `j` is at pixel `j * stride + i * dilation - before`. */
export interface Slide {
  readonly pixels: number;
  readonly windows: number;
  readonly taps: number;
  readonly stride: number;
  readonly dilation: number;
  readonly before: number;
}

/** A new axis: its size, the old axis that it walks, and the step, which is 0 to repeat. */
export type Walk = readonly [size: number, axis: number, step: number];

/** Reindexes the last `starts.length` axes. Those before them stay. */
export function walk(x: Lazy, starts: readonly number[], walks: readonly Walk[]): Lazy {
  const kept = range(x.shape.length - starts.length);
  return reindex(
    x,
    [...kept.map((axis) => x.shape[axis]), ...walks.map(([size]) => size)],
    [...kept.map((axis) => [axis, 1] as const), ...walks.map(([, axis, step]) => [kept.length + axis, step] as const)],
    [...kept.map(() => 0), ...starts],
  );
}

/** Reorders the last axes. */
export function reorder(x: Lazy, order: readonly number[]): Lazy {
  const sizes = x.shape.slice(-order.length);
  return walk(
    x,
    order.map(() => 0),
    order.map((axis) => [sizes[axis], axis, 1]),
  );
}

type Margins = readonly (readonly [before: number, after: number])[];

const channelsOf = ({ shape }: { shape: Shape }): Walk => [shape[shape.length - 1], 2, 1];

function widened(shape: Shape, margins: Margins): Shape {
  return shape.map((size, axis) => (margins[axis - shape.length + 3] ?? [0, 0]).reduce((a, b) => a + b, size));
}

function interior(padded: Lazy, shape: Shape, [[top], [left]]: Margins): Lazy {
  return walk(
    padded,
    [top, left, 0],
    shape.slice(-3).map((size, axis) => [size, axis, 1]),
  );
}

/** Counts rows and columns from the interior's corner. A view of the interior would lose the stride of an axis of size 1. */
const fromCorner = (padded: Lazy, margins: Margins): Lazy => interior(padded, padded.shape, margins);

/** An operation and its gradients pad the same array, and so share one copy within a program. */
const surrounded = new WeakMap<Node, Map<string, Lazy>>();

/** `x`, at its own coordinates, in a buffer where it may be read past its edges by up to `margins`. */
function surround(x: Lazy, margins: Margins, fill: number): Lazy {
  if (margins.flat().every((margin) => margin === 0)) return x;
  const known = surrounded.get(x.node) ?? new Map<string, Lazy>();
  const key = [x.shape, x.strides, x.offset, margins, fill].join(" ");
  if (!known.has(key)) {
    const shape = widened(x.shape, margins);
    const place = (padded: Lazy): Lazy => interior(padded, x.shape, margins);
    const padded = assemble(shape, [{ value: x, place }], literal(typeOf(x), fill, shape));
    surrounded.set(x.node, known.set(key, fromCorner(padded, margins)));
  }
  return known.get(key) as Lazy;
}

/** How far the windows reach past each edge. */
export function overhang(slides: readonly Slide[]): Margins {
  return slides.map(({ pixels, windows, taps, stride, dilation, before }) => [
    before,
    Math.max(0, (windows - 1) * stride + (taps - 1) * dilation + 1 - before - pixels),
  ]);
}

/** `[..., window row, window column, tap row, tap column, channels]`. Taps past an edge read `fill`. */
export function windowsOf(x: Lazy, slides: readonly Slide[], fill: number): Lazy {
  return walk(
    surround(x, overhang(slides), fill),
    [...slides.map(({ before }) => -before), 0],
    [
      ...slides.map(({ windows, stride }, axis): Walk => [windows, axis, stride]),
      ...slides.map(({ taps, dilation }, axis): Walk => [taps, axis, dilation]),
      channelsOf(x),
    ],
  );
}

/**
 * Along one axis, pixels that the same number of taps reach: for `cells` values of `q` from `firstCell` on, and
 * `phases` values of `r` from `firstPhase` on, the pixel `q * stride + r * dilation - before`.
 * Its taps are `r + t * tapStep` of the windows `q - t * windowStep`, for each `t` below `depth`.
 */
interface Band extends Slide {
  readonly firstCell: number;
  readonly cells: number;
  readonly firstPhase: number;
  readonly phases: number;
  readonly depth: number;
  readonly tapStep: number;
  readonly windowStep: number;
}

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

/** At most two, whatever the stride: the first phases have one tap more than the others. */
function bandsOf(slide: Slide): Band[] {
  const { pixels, windows, taps, stride, dilation, before } = slide;
  const [tapStep, windowStep] = [stride, dilation].map((step) => step / gcd(stride, dilation));
  const cuts = [0, taps % tapStep, tapStep];
  return [0, 1]
    .map((i) => {
      const [firstPhase, end] = [cuts[i], cuts[i + 1]];
      const depth = Math.ceil((taps - firstPhase) / tapStep);
      const firstCell = Math.max(0, Math.ceil((before - (end - 1) * dilation) / stride));
      const endCell = Math.ceil((before + pixels - firstPhase * dilation) / stride);
      const cells = Math.min(endCell, windows + (depth - 1) * windowStep) - firstCell;
      return { ...slide, firstCell, cells, firstPhase, phases: end - firstPhase, depth, tapStep, windowStep };
    })
    .filter(({ cells, phases, depth }) => Math.min(cells, phases, depth) > 0);
}

const firstWindow = ({ firstCell, depth, windowStep }: Band): number => firstCell - (depth - 1) * windowStep;
const firstPixel = (band: Band): number => band.firstCell * band.stride + band.firstPhase * band.dilation - band.before;

/** Views for computing one band of rows by one of columns. Cells, phases and depths are an axis for rows and one for columns. */
export interface Patch {
  readonly phases: readonly number[];
  /** Of an array with a value for each window: `[..., cells, depths, channels]`. */
  windows(y: Lazy): Lazy;
  /** Of an image: `[..., row cells, row phases, column cells, column phases, channels]`. */
  pixels(x: Lazy, fill: number): Lazy;
  /** Of `[..., tap row, tap column, a, b]`: `[..., depths, phases, a, b]`. */
  taps(kernel: Lazy): Lazy;
}

/**
 * Builds an image from what the windows over each pixel give it, with no work on the zeros between strides.
 * `compute` gives the shape of its patch's `pixels`. Pixels that no window reaches are 0.
 */
export function fromWindows(
  { type, shape }: ArrayType,
  slides: readonly Slide[],
  compute: (patch: Patch) => Lazy,
): Lazy {
  const bands = slides.map(bandsOf);
  const pairs = bands[0].flatMap((rows) => bands[1].map((columns) => [rows, columns]));
  const margins = overhang(slides);
  const windowMargins: Margins = bands.map((list) => [
    Math.max(0, ...list.map((band) => -firstWindow(band))),
    Math.max(0, ...list.map(({ firstCell, cells, windows }) => firstCell + cells - windows)),
  ]);
  const pixelsOf = (x: Lazy, pair: readonly Band[]): Lazy =>
    walk(
      x,
      [...pair.map(firstPixel), 0],
      [
        ...pair.flatMap((band, axis): Walk[] => [
          [band.cells, axis, band.stride],
          [band.phases, axis, band.dilation],
        ]),
        channelsOf(x),
      ],
    );
  const pieces = pairs.map((pair) => ({
    value: compute(patchOf(pair, windowMargins, (x, fill) => pixelsOf(surround(x, margins, fill), pair))),
    place: (padded: Lazy) => pixelsOf(fromCorner(padded, margins), pair),
  }));
  if (pieces.length === 0) return literal(type, 0, shape);
  const coversInOrder = (band: Band): boolean =>
    firstPixel(band) === 0 &&
    band.phases === band.stride &&
    band.cells * band.stride === band.pixels &&
    (band.stride === 1 || band.dilation === 1);
  if (pairs[0].every(coversInOrder)) return reshape(pieces[0].value, shape);
  const padded = widened(shape, margins);
  return interior(assemble(padded, pieces, literal(type, 0, padded)), shape, margins);
}

/** Depths run against the taps, so that they run with the windows, and so through memory in order. */
function patchOf(pair: readonly Band[], margins: Margins, pixels: Patch["pixels"]): Patch {
  return {
    phases: pair.map(({ phases }) => phases),
    pixels,
    windows: (y) =>
      walk(
        surround(y, margins, 0),
        [...pair.map(firstWindow), 0],
        [
          ...pair.map(({ cells }, axis): Walk => [cells, axis, 1]),
          ...pair.map(({ depth, windowStep }, axis): Walk => [depth, axis, windowStep]),
          channelsOf(y),
        ],
      ),
    taps: (kernel) =>
      walk(
        kernel,
        [...pair.map(({ firstPhase, depth, tapStep }) => firstPhase + (depth - 1) * tapStep), 0, 0],
        [
          ...pair.map(({ depth, tapStep }, axis): Walk => [depth, axis, -tapStep]),
          ...pair.map(({ phases }, axis): Walk => [phases, axis, 1]),
          ...kernel.shape.slice(-2).map((size, i): Walk => [size, 2 + i, 1]),
        ],
      ),
  };
}
