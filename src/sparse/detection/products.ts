/** Facts through products and windows. A term is left out where either of its factors is always zero. */

import { range, sizeOf } from "../../kernels/layout.js";
import type { Slide } from "../../kernels/windows.js";
import type { ConvolutionParams } from "../../networks/convolution-primitive.js";
import type { PoolParams } from "../../networks/pooling-primitives.js";
import type { Call } from "./call.js";
import { bothOf, type Facts, factsOf, nonzeroOf, Sums, UNKNOWN } from "./facts.js";
import { EMPTY, type IndexSet } from "./index-sets.js";

/** The factor at `side`, and where the other may be nonzero. A masked product has the factors' masks as further inputs. */
function factorsOf({ inputs }: Call, side: number): [Facts, Uint8Array | undefined] {
  const [own, other] = [side, 1 - side].map((i) => bothOf(nonzeroOf(inputs[i]), nonzeroOf(inputs[2 + i] ?? UNKNOWN)));
  return [{ nonzero: own, sources: inputs[side].sources }, other];
}

export function ofMatrixProduct(call: Call, [side]: readonly number[]): Facts {
  const { types, output, unions } = call;
  const [{ nonzero: own, sources: sets }, other] = factorsOf(call, side);
  // Which sums of primals vanish matters only if another product takes them, and finding out costs as much as the product.
  if (!sets && !(own && other)) return UNKNOWN;
  const [[m, n], depth] = [output.shape.slice(-2), types[0].shape.at(-1) as number];
  // Each factor has vectors along the depth: the rows of the first, and the columns of the second.
  const layouts = [
    { count: m, across: depth, along: 1, inOutput: n },
    { count: n, across: 1, along: n, inOutput: 1 },
  ];
  const [mine, theirs] = [layouts[side], layouts[1 - side]];
  const [nonzero, sources] = [new Uint8Array(output.size), sets && new Array<IndexSet>(output.size)];
  const everyDepth = range(depth);
  for (let batch = 0; batch * m * n < output.size; batch++) {
    /** For each of this factor's vectors, the sum of its elements at those depths, or null if that is always zero. */
    const sumsAt = (depths: readonly number[]): (IndexSet | null)[] =>
      range(mine.count).map((vector) => {
        const start = batch * mine.count * depth + vector * mine.across;
        const live = own ? depths.filter((k) => own[start + k * mine.along]) : depths;
        return live.length === 0 ? null : sets ? unions.ofAll(live.map((k) => sets[start + k * mine.along])) : EMPTY;
      });
    let whole: (IndexSet | null)[] | undefined;
    for (let vector = 0; vector < theirs.count; vector++) {
      const start = batch * theirs.count * depth + vector * theirs.across;
      const depths = other ? everyDepth.filter((k) => other[start + k * theirs.along]) : everyDepth;
      if (depths.length === depth) whole ??= sumsAt(depths);
      for (const [i, sum] of (depths.length === depth && whole ? whole : sumsAt(depths)).entries()) {
        const place = batch * m * n + vector * theirs.inOutput + i * mine.inOutput;
        nonzero[place] = sum ? 1 : 0;
        if (sources) sources[place] = sum ?? EMPTY;
      }
    }
  }
  return factsOf(nonzero, sources);
}

/** Visits each tap of each window that lies inside one of `images` images, with flat positions that leave out the channels. */
function eachTap(
  [down, across]: readonly Slide[],
  images: number,
  visit: (image: number, pixel: number, tap: number, window: number) => void,
): void {
  const [rows, columns] = [down, across].map(({ pixels, windows, taps, stride, dilation, before }) =>
    range(windows).flatMap((window) =>
      range(taps)
        .map((tap) => [window * stride + tap * dilation - before, tap, window])
        .filter(([pixel]) => pixel >= 0 && pixel < pixels),
    ),
  );
  for (let image = 0; image < images; image++)
    for (const [y, i, row] of rows)
      for (const [x, j, column] of columns)
        visit(
          image,
          (image * down.pixels + y) * across.pixels + x,
          i * across.taps + j,
          (image * down.windows + row) * across.windows + column,
        );
}

export function ofWindows({ params, inputs, output, unions }: Call): Facts {
  const { slides, spreads } = params as PoolParams;
  const sums = new Sums(output.size, unions);
  const [add, channels] = [sums.from(inputs[0]), output.shape.at(-1) as number];
  eachTap(slides, sizeOf(output.shape.slice(0, -3)), (_, pixel, __, window) => {
    const [to, from] = spreads ? [pixel, window] : [window, pixel];
    for (let c = 0; c < channels; c++) add(to * channels + c, from * channels + c);
  });
  return sums.total();
}

/** Each term of a convolution joins an element of the input, one of the kernel and one of the output. The call gives one of the three. */
export function ofConvolution(call: Call, [side]: readonly number[]): Facts {
  const { types, output, unions } = call;
  const { slides, groups, gives } = call.params as ConvolutionParams;
  const [facts, other] = factorsOf(call, side);
  if (!facts.sources) return UNKNOWN;
  const result = ["input", "kernel", "output"].indexOf(gives);
  const operands = [0, 1, 2].filter((role) => role !== result);
  const [{ shape: input }, { shape: kernel }] = types.slice(0, 2).toSpliced(result, 0, output);
  const [ins, outs] = kernel.slice(-2);
  const [imagesEach, kernelSize] = [input.at(-4) as number, sizeOf(kernel.slice(-4))];
  const sums = new Sums(output.size, unions);
  const add = sums.from(facts);
  const at = [0, 0, 0];
  eachTap(slides, sizeOf(input.slice(0, -3)), (image, pixel, tap, window) => {
    for (let o = 0; o < outs; o++)
      for (let c = 0; c < ins; c++) {
        at[0] = (pixel * groups + Math.floor((o * groups) / outs)) * ins + c;
        at[1] = Math.floor(image / imagesEach) * kernelSize + (tap * ins + c) * outs + o;
        at[2] = window * outs + o;
        if (other?.[at[operands[1 - side]]] !== 0) add(at[result], at[operands[side]]);
      }
  });
  return sums.total();
}
