import type { Func } from "../../ir/builder.js";
import { add, type Int, min, mul } from "../../ir/code.js";
import type { StepOf } from "../../plan.js";
import { Arguments, type Task } from "../task.js";
import { at } from "./reals.js";

/** Multiply-adds, roughly. */
const WORK_PER_PART = 50_000;
const MAX_PARTS = 64;

/** A dense float64 matrix in generated code. Calling it gives the address of an element. */
export interface Matrix {
  (row: Int, column?: Int): Int;
  readonly rows: Int;
  readonly columns: Int;
}

type Routine = (step: StepOf<"routine">) => Task;

/** `body` works in place, on one matrix of each stack at a time. The same code serves every size. */
export function routine(body: (f: Func, ...matrices: Matrix[]) => void): Routine {
  return ({ operation: { routine: key }, inputs }) => {
    const [count, rows, columns] = inputs[0].shape;
    const work = rows * columns * Math.min(rows, columns);
    const perPart = Math.max(Math.ceil(WORK_PER_PART / work), Math.ceil(count / MAX_PARTS));
    const parts = Math.ceil(count / perPart);
    const args = new Arguments();
    const [total, share] = [args.number(count), args.number(perPart)];
    const stacks = inputs.map(({ slot, shape }) => [args.address(slot), args.number(shape[1]), args.number(shape[2])]);
    const emit: Task["emit"] = (context) => {
      const { f } = context;
      const first = f.once(mul(context.part, share(context)));
      f.for(first, min(add(first, share(context)), total(context)), 1, (item) => {
        const matrices = stacks.map((stack): Matrix => {
          const [start, rows, columns] = stack.map((argument) => argument(context));
          const corner = f.once(at(start, mul(item, mul(rows, columns))));
          return Object.assign((i: Int, j: Int = 0) => at(corner, add(mul(i, columns), j)), { rows, columns });
        });
        body(f, ...matrices);
      });
    };
    return { kind: "code", key, args, parts, parallel: parts > 1, generic: true, emit };
  };
}
