/** The inner loops of a matrix product: packing panels, and the register tile that multiplies them. */

import type { FloatType } from "../expr.js";
import { range } from "../layout.js";
import { type Assembler, type Callable, type Func, ints } from "./assembler.js";
import {
  add,
  and,
  type Code,
  eq,
  f32,
  f64,
  I32,
  type Int,
  i32,
  le,
  lt,
  min,
  mul,
  ne,
  simd,
  sub,
  V128,
  v128,
} from "./instructions.js";
import { multiplyAdd } from "./multiply-add.js";
import { Simd } from "./opcodes.js";

/** Four rows by two vectors: eight accumulators. x86 has sixteen registers, and larger tiles spill. */
export const TILE_ROWS = 4;

const FORMATS = {
  f32: { bytes: 4, lanes: 4, add: Simd.f32x4Add, scalar: f32 },
  f64: { bytes: 8, lanes: 2, add: Simd.f64x2Add, scalar: f64 },
} as const;

export const tileColumns = (type: FloatType): number => 2 * FORMATS[type].lanes;

function transposed(f: Func, rows: readonly Code[]): Code[] {
  if (rows.length === 2) return [0, 1].map((lane) => v128.shuffle(8, rows[0], rows[1], [lane, lane + 2]));
  const [low, high] = [
    [0, 4, 1, 5],
    [2, 6, 3, 7],
  ].map((lanes) => [0, 2].map((row) => f.local(V128, v128.shuffle(4, rows[row], rows[row + 1], lanes))));
  return [low, high].flatMap(([a, b]) => [0, 1].map((lane) => v128.shuffle(8, a, b, [lane, lane + 2])));
}

/** Whether `count` table entries from `table` on are the offsets of neighbouring elements. */
function areNeighbours(table: Int, count: number, bytes: number): Int {
  return range(count - 1, 1)
    .map((i) => eq(sub(i32.load(table, 4 * i), i32.load(table)), i * bytes))
    .reduce(and);
}

/** Panels are packed this many at a time where their lines are neighbours, so that whole cache lines are read. */
export const PANELS_AT_ONCE = 4;

/**
 * pack(target, source, lines, count, depths, depth): copies `count` lines into panels of [depth, width], one after another.
 * Element (line, k) is at `source + lines[line] + depths[k]`, so any layout packs in one pass.
 */
export function definePack(module: Assembler, type: FloatType, width: number): Callable {
  const { bytes, lanes } = FORMATS[type];
  const pitch = width * bytes;
  return module.define(`pack ${type} ${width}`, ints(6), [], (f) => {
    const [target, source, lines, count, depths, depth] = f.params;
    const end = f.once(add(depths, mul(depth, 4)));
    const panelBytes = f.once(mul(depth, pitch));
    const walk = (start: Int, body: (entry: Int, out: Int, advance: (steps: number) => void) => void): void => {
      const [entry, out] = [depths, start].map((value) => f.local(I32, value));
      f.repeat(() => {
        body(entry, out, (steps) => {
          f.set(entry, add(entry, 4 * steps));
          f.set(out, add(out, pitch * steps));
        });
        return ne(entry, end);
      });
    };
    const finish = (panels: number): void => {
      f.set(target, add(target, mul(panelBytes, panels)));
      f.set(lines, add(lines, 4 * width * panels));
      f.set(count, sub(count, width * panels));
    };
    const copyAcross = (panels: number) => (): void => {
      const first = f.once(add(source, i32.load(lines)));
      const shifts = range(panels).map((panel) => f.once(mul(panelBytes, panel)));
      walk(target, (entry, out, advance) => {
        const from = f.once(add(first, i32.load(entry)));
        for (const [panel, shift] of shifts.entries()) {
          f.emit(
            range(width / lanes).map((i) =>
              v128.store(add(out, shift), v128.load(from, panel * pitch + 16 * i), 16 * i),
            ),
          );
        }
        advance(1);
      });
      finish(panels);
    };
    const copyAlong = (group: Int): void => {
      const starts = range(lanes).map((lane) => f.once(add(source, i32.load(add(lines, mul(group, 4)), 4 * lane))));
      walk(add(target, mul(group, bytes)), (entry, out, advance) => {
        const offset = f.once(i32.load(entry));
        const [first, ...others] = starts.map((start) => add(start, offset));
        const block = (): void => {
          const rows = [first, ...others].map((address) => f.local(V128, v128.load(address)));
          f.emit(transposed(f, rows).map((column, k) => v128.store(out, column, k * pitch)));
          advance(lanes);
        };
        const single = (): void => {
          f.emit(
            v128.store(
              out,
              others.reduce<Code>(
                (vector, address, i) => v128.loadLane(bytes, address, vector, i + 1),
                v128.loadSplat(bytes, first),
              ),
            ),
          );
          advance(1);
        };
        f.if(and(le(4 * lanes, sub(end, entry)), areNeighbours(entry, lanes, bytes)), block, single);
      });
    };
    const scattered = (): void => {
      f.for(0, width, lanes, copyAlong);
      finish(1);
    };
    const many = PANELS_AT_ONCE * width;
    f.while(lt(0, count), () =>
      f.if(
        areNeighbours(lines, width, bytes),
        () => f.if(and(le(many, count), areNeighbours(lines, many, bytes)), copyAcross(PANELS_AT_ONCE), copyAcross(1)),
        scattered,
      ),
    );
  });
}

/**
 * tiles(a, b, depth, c, pitch, rows, columns, accumulate, spare): multiplies every packed panel of `a` by the one
 * packed panel `b`, into a strip of `c` whose rows are `pitch` bytes apart. Ragged tiles pass through `spare`.
 */
export function defineTiles(module: Assembler, type: FloatType): Callable {
  const { bytes, scalar, add: addVectors } = FORMATS[type];
  return module.define(`tiles ${type}`, ints(9), [], (f) => {
    const [a, panel, depth, c, pitch, rows, columns, accumulate, spare] = f.params;
    const end = f.once(add(panel, mul(depth, 32)));
    f.repeat(() => {
      const totals = range(2 * TILE_ROWS).map(() => f.local(V128, v128.constant(new Int32Array(4))));
      const b = f.local(I32, panel);
      f.repeat(() => {
        const right = [0, 16].map((offset) => f.local(V128, v128.load(b, offset)));
        for (let row = 0; row < TILE_ROWS; row++) {
          const left = f.local(V128, v128.loadSplat(bytes, a, row * bytes));
          for (const [i, vector] of right.entries())
            f.set(totals[2 * row + i], multiplyAdd(type, totals[2 * row + i], left, vector));
        }
        f.set(a, add(a, TILE_ROWS * bytes));
        f.set(b, add(b, 32));
        return ne(b, end);
      });
      const whole = (): void => {
        const starts = range(TILE_ROWS).map((row) => f.once(add(c, mul(pitch, row))));
        const write = (value: (total: Code, old: Code) => Code) => () =>
          f.emit(
            totals.map((total, i) =>
              v128.store(starts[i >> 1], value(total, v128.load(starts[i >> 1], 16 * (i & 1))), 16 * (i & 1)),
            ),
          );
        f.if(
          accumulate,
          write((total, old) => simd(addVectors, old, total)),
          write((total) => total),
        );
      };
      const ragged = (): void => {
        f.emit(totals.map((total, i) => v128.store(spare, total, 16 * i)));
        f.for(0, min(rows, TILE_ROWS), 1, (row) =>
          f.for(0, mul(columns, bytes), bytes, (offset) => {
            const out = f.once(add(c, mul(row, pitch), offset));
            const value = scalar.load(add(spare, mul(row, 32), offset));
            f.if(
              accumulate,
              () => f.emit(scalar.store(out, scalar.add(scalar.load(out), value))),
              () => f.emit(scalar.store(out, value)),
            );
          }),
        );
      };
      f.if(and(le(TILE_ROWS, rows), eq(columns, tileColumns(type))), whole, ragged);
      f.set(c, add(c, mul(pitch, TILE_ROWS)));
      f.set(rows, sub(rows, TILE_ROWS));
      return lt(0, rows);
    });
  });
}
