/** Turns the options of convolutions and pools into the windows along each axis. */

import { checkInteger, checkSize } from "../core/checks.js";
import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { overhang, type Slide } from "../kernels/windows.js";

/**
 * One number for all spatial axes, or one for each.
 * @group Networks
 */
export type PerAxis = number | readonly number[];

/**
 * `"valid"` adds nothing. `"same"` adds enough for `ceil(size / stride)` outputs, with any odd element at the end.
 * A number adds that much on every side. A list has a number, or `[before, after]`, for each spatial axis.
 * @group Networks
 */
export type Padding = "valid" | "same" | number | readonly (number | readonly number[])[];

export const IMAGE = ["height", "width"];
export const ONE_ROW: Slide = { pixels: 1, windows: 1, taps: 1, stride: 1, dilation: 1, before: 0 };

interface WindowOptions {
  readonly stride?: PerAxis;
  readonly padding?: Padding;
  readonly dilation?: PerAxis;
}

export function perAxis(name: string, what: string, value: PerAxis, count: number, least = 1): number[] {
  const list = Array.isArray(value) ? [...value] : Array(count).fill(value);
  if (list.length !== count)
    throw new RangeError(`${name}: ${what} is ${show(value)}; give one number, or a list of ${count}`);
  return list.map((item) => checkInteger(name, what, item, least));
}

export function checkLayout(name: string, what: string, x: Tensor, axes: readonly string[]): void {
  if (x.ndim !== axes.length)
    throw new RangeError(`${name}: ${what} is ${showType(x)}; give ${axes.length} axes, [${axes.join(", ")}]`);
}

/** An axis's windows, before its size is known. `margins` is null for "same". */
export interface Stencil extends Pick<Slide, "taps" | "stride" | "dilation"> {
  readonly span: number;
  readonly margins: readonly number[] | null;
}

function marginsOf(name: string, padding: Padding, count: number): (number[] | null)[] {
  if (padding === "same") return Array(count).fill(null);
  const given = padding === "valid" ? 0 : padding;
  const list = typeof given === "number" ? Array(count).fill(given) : given;
  if (Array.isArray(list) && list.length === count)
    return Array.from(list, (pair) => perAxis(name, "padding", pair, 2, 0));
  throw new RangeError(
    `${name}: padding is ${show(padding)}; give "valid", "same", a number, or a list of ${count} with a number or [before, after] for each axis`,
  );
}

export function stencilsOf(name: string, taps: readonly number[], options: WindowOptions): Stencil[] {
  const { stride = 1, dilation = 1, padding = "valid" } = options;
  const strides = perAxis(name, "stride", stride, taps.length);
  const dilations = perAxis(name, "dilation", dilation, taps.length);
  return marginsOf(name, padding, taps.length).map((margins, axis) => ({
    taps: checkInteger(name, "the window's size", taps[axis], 1),
    stride: strides[axis],
    dilation: dilations[axis],
    span: (taps[axis] - 1) * dilations[axis] + 1,
    margins,
  }));
}

/**
 * The windows over an image of `type`, `[batch, ...pixels, channels]`.
 * @param roundsUp Whether a last window may reach past the padding, if it starts before that.
 */
export function slidesOver(
  name: string,
  type: Pick<Tensor, "shape" | "dtype">,
  stencils: readonly Stencil[],
  roundsUp = false,
): Slide[] {
  const slides = stencils.map(({ taps, stride, dilation, span, margins }, axis): Slide => {
    const pixels = type.shape[axis + 1];
    const total = margins
      ? margins[0] + margins[1]
      : Math.max(0, (Math.ceil(pixels / stride) - 1) * stride + span - pixels);
    const steps = (pixels + total - span) / stride;
    const last =
      roundsUp && margins && Math.ceil(steps) * stride < pixels + margins[0] ? Math.ceil(steps) : Math.floor(steps);
    if (margins && last < 0) {
      throw new RangeError(
        `${name}: the window spans ${span}, but axis ${axis + 1} of ${showType(type)} has only ${pixels + total} with its padding; add padding or use a smaller window`,
      );
    }
    const windows = margins ? last + 1 : Math.ceil(pixels / stride);
    return { pixels, windows, taps, stride, dilation, before: margins ? margins[0] : Math.floor(total / 2) };
  });
  const padded = overhang(slides).map(([before, after], axis) => before + slides[axis].pixels + after);
  checkSize(name, { shape: type.shape.toSpliced(1, slides.length, ...padded), dtype: type.dtype });
  return slides;
}
