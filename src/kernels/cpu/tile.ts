/** The register tile of a matrix product: the loop in which nearly all of its arithmetic is done. */

import { BYTES } from "../dtype.js";
import type { FloatType } from "../expr.js";
import { type Callable, ints, type Module } from "../ir/builder.js";
import { add, and, type Code, type Int, le, load, lt, min, mul, ne, sub } from "../ir/code.js";
import type { Target } from "../ir/target.js";
import { vector, vectorOf } from "../ir/vectors.js";
import { range } from "../layout.js";
import { Lanes, type Vector } from "./lanes.js";
import { panelPitch } from "./pack.js";
import { type Place, Transfer } from "./transfer.js";

export const tileColumns = ({ tile, vectorBytes }: Target, type: FloatType): number =>
  (tile.vectors * vectorBytes) / BYTES[type];

/** ragged(c, pitch, spare, rows, columns, accumulate): moves the corner of a whole tile from `spare` into `c`. */
function defineRagged(module: Module, type: FloatType): Callable {
  const { tile, vectorBytes } = module.target;
  return module.define(`ragged ${type}`, ints(6), [], (f) => {
    const [c, pitch, spare, rows, columns, accumulate] = f.params;
    const lanes = new Lanes(f, vectorBytes / BYTES[type], vectorBytes);
    f.for(0, columns, lanes.width, (column) => {
      const transfer = new Transfer(f, lanes, f.once(sub(columns, column)));
      const at = (start: Int): Place => ({
        type,
        address: f.once(add(start, mul(column, BYTES[type]))),
        stepping: "unit",
        strideBytes: BYTES[type],
      });
      f.for(0, rows, 1, (row) => {
        const { address } = at(add(spare, mul(row, tile.vectors * vectorBytes)));
        const total = lanes.vector(type, () => vector.load(lanes.register(type), address));
        const out = at(add(c, mul(row, pitch)));
        const sum = (): Vector => lanes.apply((old, x) => old.add(x), transfer.load(out), total);
        f.if(accumulate, () => lanes.apart(() => lanes.assign(total, sum())));
        transfer.store(out, total);
      });
    });
  });
}

/**
 * strip(a, aRows, aDepths, panel, depth, c, pitch, rows, columns, accumulate, spare): multiplies `a` by one packed panel,
 * into a strip of `c` whose rows are `pitch` bytes apart. `a` is packed, or else is read where it lies, through its tables.
 */
function defineStrip(module: Module, type: FloatType, vectors: number, isPacked: boolean): Callable {
  const { target } = module;
  const { tile, vectorBytes, intBytes } = target;
  const register = vectorOf(type, vectorBytes);
  const panelBytes = tile.vectors * vectorBytes;
  const [tallest] = tile.heights;
  return module.define(`strip ${type} ${vectors} ${isPacked}`, ints(11), [], (f) => {
    const [a, aRows, aDepths, panel, depth, c, pitch, rows, columns, accumulate, spare] = f.params;
    const end = f.once(add(panel, mul(depth, panelBytes)));
    const multiply = (height: number): Code[][] => {
      const totals = range(height).map(() => range(vectors).map(() => f.local(vector.constant(register, 0))));
      const starts = isPacked ? [] : range(height).map((row) => f.once(add(a, load("int", aRows, row * intBytes))));
      const [b, entry] = [f.local(panel), isPacked ? a : f.local(aDepths)];
      f.repeat(() => {
        const right = range(vectors).map((i) => f.local(vector.load(register, b, i * vectorBytes)));
        const offset = isPacked ? 0 : f.once(load("int", entry));
        for (const [row, own] of totals.entries()) {
          const left = f.local(
            isPacked
              ? vector.loadLanes(register, type, [a], row * BYTES[type])
              : vector.loadLanes(register, type, [add(starts[row], offset)]),
          );
          for (const [i, total] of own.entries()) f.set(total, vector.apply("accumulate", type, left, right[i], total));
        }
        f.set(entry, add(entry, isPacked ? panelPitch(target, type, tallest) : intBytes));
        f.set(b, add(b, panelBytes));
        return ne(b, end);
      });
      return totals;
    };
    const write = (totals: Code[][], start: Int, step: Int, adds: boolean): void => {
      for (const [row, own] of totals.entries()) {
        const line = f.once(add(start, mul(step, row)));
        for (const [i, total] of own.entries()) {
          const value = adds ? vector.apply("add", type, vector.load(register, line, i * vectorBytes), total) : total;
          f.emit(vector.store(line, value, i * vectorBytes));
        }
      }
    };
    const oneTile = (height: number): void => {
      const totals = multiply(height);
      f.if(
        and(le(height, rows), le((vectors * vectorBytes) / BYTES[type], columns)),
        () =>
          f.if(
            accumulate,
            () => write(totals, c, pitch, true),
            () => write(totals, c, pitch, false),
          ),
        () => {
          write(totals, spare, panelBytes, false);
          f.emit(defineRagged(module, type)(c, pitch, spare, min(rows, height), columns, accumulate));
        },
      );
    };
    const lowestThatFits = ([height, ...lower]: readonly number[]): void =>
      f.if(
        lower.length > 0 ? lt(lower[0], rows) : 1,
        () => oneTile(height),
        () => lowestThatFits(lower),
      );
    f.repeat(() => {
      lowestThatFits(tile.heights);
      if (!isPacked) f.set(aRows, add(aRows, tallest * intBytes));
      f.set(c, add(c, mul(pitch, tallest)));
      f.set(rows, sub(rows, tallest));
      return lt(0, rows);
    });
  });
}

/** Takes the arguments of a strip, and runs the narrowest that covers its columns. */
export function defineTiles(module: Module, type: FloatType, isPacked: boolean): Callable {
  const { tile, vectorBytes } = module.target;
  return module.define(`tiles ${type} ${isPacked}`, ints(11), [], (f) => {
    const columns = f.params[8];
    const narrowest = (vectors: number): void =>
      f.if(
        vectors > 1 ? lt(((vectors - 1) * vectorBytes) / BYTES[type], columns) : 1,
        () => f.emit(defineStrip(module, type, vectors, isPacked)(...f.params)),
        () => narrowest(vectors - 1),
      );
    narrowest(tile.vectors);
  });
}
