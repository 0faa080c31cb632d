/** A stable merge sort of each row, on (key, index) records. If only the first few are wanted, most keys are passed over. */

import { BYTES, type ElementType } from "../dtype.js";
import type { StepOf } from "../plan.js";
import type { Func, Local } from "./assembler.js";
import {
  add,
  and,
  type Code,
  choose,
  F64,
  f32,
  f64,
  I32,
  I64,
  type Int,
  i32,
  i64,
  lt,
  min,
  mul,
  ne,
  or,
  sub,
} from "./instructions.js";
import { Arguments, type Task } from "./task.js";

const RECORD_BYTES = 16;
const ELEMENTS_PER_PART = 2048;
const MAX_PARTS = 64;
const LEAST_SPARE = 64;

function asFloat64(type: ElementType, address: Int): Code {
  if (type === "f64") return f64.load(address);
  if (type === "f32") return f64.fromF32(f32.load(address));
  return type === "i32"
    ? f64.fromI32(i32.load(address))
    : f64.fromU32(type === "u32" ? i32.load(address) : i32.load8(address));
}

/** An i64 that orders as the element does. Adding 0 makes -0 equal 0, and flipping the low bits of negatives orders the floats. */
function keyAt(f: Func, type: ElementType, address: Int, descending: boolean): Code {
  const value = f.local(F64, f64.add(asFloat64(type, address), f64.constant(0)));
  const bits = f.local(I64, i64.fromBits(value));
  const largest = i64.shrUnsigned(i64.constant(-1), i64.constant(1));
  const ordered = i64.xor(bits, i64.shrUnsigned(i64.shrSigned(bits, i64.constant(63)), i64.constant(1)));
  const key = choose(f64.eq(value, value), ordered, largest) as Code;
  return f.local(I64, descending ? i64.xor(key, i64.constant(-1)) : key);
}

const recordAt = (list: Int, index: Int): Int => add(list, mul(index, RECORD_BYTES));

/** Sorts the `n` records at `from`, by way of `to`. The two may swap, so that `from` has the result. */
function mergeSort(f: Func, from: Local, to: Local, n: Int): void {
  const run = f.local(I32, 1);
  f.while(lt(run, n), () => {
    f.for(0, n, mul(run, 2), (start) => {
      const [middle, end] = [1, 2].map((runs) => f.once(recordAt(from, min(add(start, mul(run, runs)), n))));
      const [left, right, out] = [recordAt(from, start), middle, recordAt(to, start)].map((address) =>
        f.local(I32, address),
      );
      f.repeat(() => {
        const isRight = f.once(
          choose(ne(left, middle), choose(ne(right, end), i64.lt(i64.load(right), i64.load(left)), 0), 1),
        );
        const taken = f.once(choose(isRight, right, left));
        f.emit([i64.store(out, i64.load(taken)), i32.store(out, i32.load(taken, 8), 8)]);
        f.set(right, add(right, mul(isRight, RECORD_BYTES)));
        f.set(left, add(left, mul(sub(1, isRight), RECORD_BYTES)));
        f.set(out, add(out, RECORD_BYTES));
        return ne(add(left, right), add(middle, end));
      });
    });
    const sorted = f.once(to);
    f.set(to, from);
    f.set(from, sorted);
    f.set(run, mul(run, 2));
  });
}

export function sortTask({ operation: { count, descending }, inputs: [keys], outputs: [order] }: StepOf<"sort">): Task {
  const { type } = keys.slot;
  const length = keys.shape[keys.shape.length - 1];
  const room = Math.min(length, Math.max(2 * count, count + LEAST_SPARE));
  const rowCount = order.size / count;
  const rowsPerPart = Math.max(Math.ceil(ELEMENTS_PER_PART / length), Math.ceil(rowCount / MAX_PARTS));
  const parts = Math.ceil(rowCount / rowsPerPart);
  const args = new Arguments();
  const workspace = args.address({ type: "f64", size: (parts * 2 * room * RECORD_BYTES) / 8 });
  const [source, target] = [args.address(keys.slot, keys.offset), args.address(order)];
  const sizes = [length, count, room, rowCount, rowsPerPart].map((size) => args.number(size));

  const emit: Task["emit"] = (context) => {
    const { f, part } = context;
    const [n, wanted, capacity, rows, step] = sizes.map((size) => size(context));
    const span = f.once(mul(capacity, RECORD_BYTES));
    const from = f.local(I32, add(workspace(context), mul(mul(part, span), 2)));
    const to = f.local(I32, add(from, span));
    const first = f.once(mul(part, step));
    f.for(first, min(add(first, step), rows), 1, (row) => {
      const start = f.once(add(source(context), mul(mul(row, n), BYTES[type])));
      const [next, held, takesAll] = [0, 0, 1].map((value) => f.local(I32, value));
      const bar = f.local(I64, i64.constant(0));
      // Whenever the records are full they are sorted and cut, and from then on a key must beat the last that was kept.
      f.repeat(() => {
        f.while(and(lt(next, n), lt(held, capacity)), () => {
          const key = keyAt(f, type, add(start, mul(next, BYTES[type])), descending);
          f.if(or(takesAll, i64.lt(key, bar)), () => {
            f.emit([i64.store(recordAt(from, held), key), i32.store(recordAt(from, held), next, 8)]);
            f.set(held, add(held, 1));
          });
          f.set(next, add(next, 1));
        });
        mergeSort(f, from, to, held);
        f.set(held, wanted);
        f.set(takesAll, 0);
        f.set(bar, i64.load(recordAt(from, sub(wanted, 1))));
        return lt(next, n);
      });
      f.for(0, wanted, 1, (i) =>
        f.emit(i32.store(add(target(context), mul(add(mul(row, wanted), i), 4)), i32.load(recordAt(from, i), 8))),
      );
    });
  };
  return { kind: "code", key: `sort ${type} ${descending}`, args, parts, parallel: parts > 1, generic: true, emit };
}
