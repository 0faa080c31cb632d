/** A stable merge sort of each row, on (key, index) records. If only the first few are wanted, most keys are passed over. */

import { BYTES, type ElementType } from "../dtype.js";
import type { Func, Local } from "../ir/builder.js";
import {
  add,
  and,
  bitcast,
  type Code,
  choose,
  type Int,
  literal,
  load,
  loadReal,
  lt,
  min,
  mul,
  ne,
  or,
  scalar,
  store,
  sub,
} from "../ir/code.js";
import type { StepOf } from "../plan.js";
import { Arguments, type Task } from "./task.js";

const RECORD_BYTES = 16;
const ELEMENTS_PER_PART = 2048;
const MAX_PARTS = 64;
const LEAST_SPARE = 64;

/** An i64 that orders as the element does. Adding 0 makes -0 equal 0, and flipping the low bits of negatives orders the floats. */
function keyAt(f: Func, type: ElementType, address: Int, descending: boolean): Code {
  const value = f.local(scalar("add", loadReal(type, address), literal("f64", 0)));
  const bits = f.local(bitcast(value));
  const [ones, one] = [-1, 1].map((number) => literal("i64", number));
  const largest = scalar("shrUnsigned", ones, one);
  const ordered = scalar("xor", bits, scalar("shrUnsigned", scalar("shr", bits, literal("i64", 63)), one));
  const key = choose(scalar("eq", value, value), ordered, largest) as Code;
  return f.local(descending ? scalar("xor", key, ones) : key);
}

const recordAt = (list: Int, index: Int): Int => add(list, mul(index, RECORD_BYTES));

/** Sorts the `n` records at `from`, by way of `to`. The two may swap, so that `from` has the result. */
function mergeSort(f: Func, from: Local, to: Local, n: Int): void {
  const run = f.local(1);
  f.while(lt(run, n), () => {
    f.for(0, n, mul(run, 2), (start) => {
      const [middle, end] = [1, 2].map((runs) => f.once(recordAt(from, min(add(start, mul(run, runs)), n))));
      const [left, right, out] = [recordAt(from, start), middle, recordAt(to, start)].map((address) =>
        f.local(address),
      );
      f.repeat(() => {
        const isRight = f.once(
          choose(ne(left, middle), choose(ne(right, end), scalar("lt", load("i64", right), load("i64", left)), 0), 1),
        );
        const taken = f.once(choose(isRight, right, left));
        f.emit([store("i64", out, load("i64", taken)), store("i32", out, load("i32", taken, 8), 8)]);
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
    const from = f.local(add(workspace(context), mul(mul(part, span), 2)));
    const to = f.local(add(from, span));
    const first = f.once(mul(part, step));
    f.for(first, min(add(first, step), rows), 1, (row) => {
      const start = f.once(add(source(context), mul(mul(row, n), BYTES[type])));
      const [next, held, takesAll] = [0, 0, 1].map((value) => f.local(value));
      const bar = f.local(literal("i64", 0));
      // Whenever the records are full they are sorted and cut, and from then on a key must beat the last that was kept.
      f.repeat(() => {
        f.while(and(lt(next, n), lt(held, capacity)), () => {
          const key = keyAt(f, type, add(start, mul(next, BYTES[type])), descending);
          f.if(or(takesAll, scalar("lt", key, bar)), () => {
            f.emit([store("i64", recordAt(from, held), key), store("i32", recordAt(from, held), next, 8)]);
            f.set(held, add(held, 1));
          });
          f.set(next, add(next, 1));
        });
        mergeSort(f, from, to, held);
        f.set(held, wanted);
        f.set(takesAll, 0);
        f.set(bar, load("i64", recordAt(from, sub(wanted, 1))));
        return lt(next, n);
      });
      f.for(0, wanted, 1, (i) =>
        f.emit(store("i32", add(target(context), mul(add(mul(row, wanted), i), 4)), load("i32", recordAt(from, i), 8))),
      );
    });
  };
  return { kind: "code", key: `sort ${type} ${descending}`, args, parts, parallel: parts > 1, generic: true, emit };
}
