import { copy, effect, type Lazy, waitFor } from "../../lazy.js";
import type { OperationStep } from "../../plan.js";
import type { Func } from "../assembler.js";
import { add, type Int, min, mul } from "../instructions.js";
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

/** Updates float64 stacks of matrices, [batch, rows, columns]. `name` is the operation that the user called. */
type Routine = (name: string, ...initial: Lazy[]) => Lazy[];

/** `body` works in place on copies, one matrix of each stack at a time. The same code serves every size. */
export function routine(key: string, body: (f: Func, ...matrices: Matrix[]) => void): Routine {
  const tasks = ({ inputs }: OperationStep): Task[] => {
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
    return [{ kind: "code", key, args, parts, parallel: parts > 1, generic: true, emit }];
  };
  return (name, ...initial) => {
    const stacks = initial.map(copy);
    const slots = stacks.map(({ node }) => node.slot);
    const step = effect({ kind: "routine", name, tasks }, stacks, slots);
    return stacks.map(({ shape }, i) => waitFor(step, slots[i], shape));
  };
}
