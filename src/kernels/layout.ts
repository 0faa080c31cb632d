/** The index half of the kernel IR: affine maps from coordinates to positions in a flat buffer. */

/**
 * The size of each axis, outermost first.
 * @group Tensors
 */
export type Shape = readonly number[];

/** Element `[i, j, ...]` is at `offset + i * strides[0] + j * strides[1] + ...`. */
export interface Layout {
  readonly strides: readonly number[];
  readonly offset: number;
}

export function sizeOf(shape: Shape): number {
  let size = 1;
  for (let axis = 0; axis < shape.length; axis++) size *= shape[axis];
  return size;
}

export function sameShape(a: Shape, b: Shape): boolean {
  if (a === b) return true;
  if (a.length !== b.length) return false;
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

/** Whether broadcasting can give `from` exactly the shape `to`. */
export function broadcastsTo(from: Shape, to: Shape): boolean {
  const added = to.length - from.length;
  return added >= 0 && from.every((size, axis) => size === 1 || size === to[axis + added]);
}

export function range(length: number, start = 0): number[] {
  const values: number[] = [];
  for (let i = 0; i < length; i++) values.push(start + i);
  return values;
}

/** Row-major order. An axis of size 1 has stride 0, as in every layout made here. */
export function denseLayout(shape: Shape): Layout {
  const strides = shape.map(() => 0);
  for (let axis = shape.length - 1, stride = 1; axis >= 0; stride *= shape[axis--]) {
    if (shape[axis] !== 1) strides[axis] = stride;
  }
  return { strides, offset: 0 };
}

export function isRowMajor(shape: Shape, strides: readonly number[]): boolean {
  for (let axis = shape.length - 1, stride = 1; axis >= 0; stride *= shape[axis--]) {
    if (shape[axis] !== 1 && strides[axis] !== stride) return false;
  }
  return true;
}

/** Drops axes of size 1, and joins the neighbours that every list of strides walks as one. */
export function collapse(
  shape: Shape,
  strideLists: readonly (readonly number[])[],
): { shape: number[]; strides: number[][] } {
  const joined: number[] = [];
  const strides = strideLists.map((): number[] => []);
  for (const [axis, size] of shape.entries()) {
    if (size === 1) continue;
    const last = joined.length - 1;
    const continues = last >= 0 && strideLists.every((list, i) => strides[i][last] === list[axis] * size);
    const at = continues ? last : last + 1;
    joined[at] = continues ? joined[last] * size : size;
    for (const [i, list] of strideLists.entries()) strides[i][at] = list[axis];
  }
  return { shape: joined, strides };
}

/** The strides that visit the same elements in the same order under a new shape, or null if there are none. */
export function reshapeStrides(from: Shape, strides: readonly number[], to: Shape): readonly number[] | null {
  if (sameShape(from, to)) return strides;
  const runs = collapse(from, [strides]);
  const result = to.map(() => 0);
  let run = runs.shape.length - 1;
  let covered = 1;
  for (let axis = to.length - 1; axis >= 0; axis--) {
    if (to[axis] === 1) continue;
    result[axis] = runs.strides[0][run] * covered;
    covered *= to[axis];
    if (runs.shape[run] % covered !== 0) return null;
    if (covered === runs.shape[run]) {
      run--;
      covered = 1;
    }
  }
  return result;
}

/** The coarsest shape that splits into both `a` and `b`, which have one size; null if there is none. */
export function commonRefinement(a: Shape, b: Shape): Shape | null {
  if (sameShape(a, b)) return a;
  const cuts = [a, b].flatMap((shape) => shape.map((_, axis) => sizeOf(shape.slice(axis))));
  const chain = [...new Set([1, ...cuts])].sort((x, y) => y - x);
  const shape = chain.slice(1).map((cut, axis) => chain[axis] / cut);
  return shape.every(Number.isInteger) ? shape : null;
}

/** The least and the greatest position that a layout gives. */
export function extremesOf(shape: Shape, { strides, offset }: Layout): number[] {
  const reaches = shape.map((size, axis) => (size - 1) * strides[axis]);
  return [Math.min, Math.max].map((pick) => reaches.reduce((sum, reach) => sum + pick(reach, 0), offset));
}
