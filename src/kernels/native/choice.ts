/** Whether a plan repays a C compiler. That is judged from its steps and shapes alone, never from a clock or a cache. */

import { sizeOf } from "../layout.js";
import { type Kernel, type OperationStep, type Plan, plansIn, type Step, summarise } from "../plan.js";

/** Operations on elements, counting a multiply-add as two. */
const ALWAYS = 1e8;
/** An eager operation shares its code with every other size, but is seldom the whole of a program's time. */
const LEAST_EAGER = 1e7;
/** Below this a call is mostly its overhead. */
const LEAST_COMPILED = 1e6;
/** Work for each instruction that the compiler must read. */
const LEAST_REUSE = 100;
/** The instructions around a step: its loops, and its call. */
const STEP_SIZE = 40;
const STEPS_OF_UNKNOWN_LOOP = 1000;

interface Estimate {
  readonly work: number;
  readonly codeSize: number;
}

const total = (estimates: readonly Estimate[]): Estimate => ({
  work: estimates.reduce((sum, { work }) => sum + work, 0),
  codeSize: estimates.reduce((sum, { codeSize }) => sum + codeSize, 0),
});

function ofKernel({ shape, reads, writes }: Kernel): Estimate {
  const cost = summarise(writes.map(({ value }) => value)).cost + reads.length + writes.length;
  return { work: sizeOf(shape) * cost, codeSize: STEP_SIZE + cost };
}

function ownWork({ operation, inputs, outputs }: OperationStep): number {
  const shape = inputs[0]?.shape ?? [];
  switch (operation.kind) {
    case "contract":
      return 2 * outputs[0].size * sizeOf(shape.slice(operation.batch + operation.rows));
    case "stream":
      return 2 * outputs[0].size * shape[2];
    case "routine":
      return 4 * sizeOf(shape) * Math.min(shape[1], shape[2]);
    case "sort":
      return sizeOf(shape) * Math.log2(2 * shape[shape.length - 1]);
    case "scan":
    case "scatter":
      return 4 * sizeOf(shape);
    default:
      return 0;
  }
}

function ofStep(step: Step): Estimate {
  if (!("operation" in step)) return ofKernel(step);
  const { operation, epilogue } = step;
  const inner = total(plansIn(operation).flatMap(({ steps }) => steps.map(ofStep)));
  const repeats =
    operation.kind === "loop"
      ? operation.length
      : operation.kind === "while"
        ? (operation.maxSteps ?? STEPS_OF_UNKNOWN_LOOP)
        : 1;
  const own = { work: ownWork(step) + repeats * inner.work, codeSize: STEP_SIZE + inner.codeSize };
  return epilogue ? total([own, ofKernel(epilogue)]) : own;
}

export function repaysCompiling({ steps }: Plan, specialise: boolean): boolean {
  const { work, codeSize } = total(steps.map(ofStep));
  return work >= ALWAYS || (work >= (specialise ? LEAST_COMPILED : LEAST_EAGER) && work >= LEAST_REUSE * codeSize);
}
