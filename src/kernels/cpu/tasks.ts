/** Gives each step of a plan its schedule for the CPU. */

import type { Target } from "../ir/target.js";
import { sizeOf } from "../layout.js";
import { type OperationStep, type Plan, type Slot, type Step, type StepOf, slotsRead } from "../plan.js";
import { byColumns } from "./columns.js";
import { type AnyTask, branchTask, loopTask, type Scheduler, whileTask } from "./control.js";
import { kernelTasks, scanTask, scatterTask } from "./loops.js";
import { contractTasks } from "./matmul.js";
import { sortTask } from "./sort.js";
import { runsOfSteps, straightLineTask } from "./straight-line.js";
import { streamTasks } from "./stream.js";
import { Arguments, type HostMemory, type HostTask } from "./task.js";

function argumentsOf({ inputs, outputs }: OperationStep): Arguments {
  const args = new Arguments();
  for (const { slot, offset } of inputs) args.address(slot, offset);
  for (const slot of outputs) args.address(slot);
  return args;
}

function checkTask(step: StepOf<"check">): HostTask {
  const { limit, error } = step.operation;
  const run = (memory: HostMemory): void => {
    const [value] = memory.read(0, { type: "u32", size: 1 });
    if (value >= limit) throw error(value);
  };
  return { kind: "host", args: argumentsOf(step), threshold: limit, run };
}

function hostTask(step: StepOf<"host" | "callback">): HostTask {
  const { operation, inputs, outputs } = step;
  const run = (memory: HostMemory): void => {
    const arrays = inputs.map(({ slot: { type }, shape }, i) => memory.read(i, { type, size: sizeOf(shape) }));
    for (const [i, array] of (operation.run(arrays) ?? []).entries())
      memory.write(inputs.length + i, outputs[i], array);
  };
  return { kind: "host", args: argumentsOf(step), run };
}

type Schedule<Of> = (step: Of, target: Target, repeats: boolean) => AnyTask | AnyTask[];
type Schedules = { [Kind in OperationStep["operation"]["kind"]]: Schedule<StepOf<Kind>> };

const SCHEDULES: Schedules = {
  contract: contractTasks,
  stream: streamTasks,
  scan: scanTask,
  scatter: scatterTask,
  sort: sortTask,
  routine: (step) => step.operation.onCpu(step as never) as AnyTask,
  check: checkTask,
  host: hostTask,
  callback: hostTask,
  loop: (step, target) => loopTask(step, argumentsOf(step), schedulerFor(target)),
  while: (step, target) => whileTask(step, argumentsOf(step), schedulerFor(target)),
  branch: (step, target, repeats) => branchTask(step, argumentsOf(step), schedulerFor(target), repeats),
};

const schedulerFor =
  (target: Target): Scheduler =>
  (plan, repeats) =>
    tasksOf(plan, target, repeats);

function tasksOfStep(step: Step, target: Target, repeats: boolean): AnyTask | AnyTask[] {
  if (!("operation" in step)) return kernelTasks(step, target);
  return (SCHEDULES[step.operation.kind] as Schedule<OperationStep>)(step, target, repeats);
}

export function tasksOf(given: Plan, target: Target, repeats = false): AnyTask[] {
  const plan = byColumns(given, target);
  const runs = runsOfSteps(plan, repeats);
  const lastUse = new Map<Slot, number>();
  if (runs.some(({ isStraight }) => isStraight)) {
    for (const [index, { steps }] of runs.entries())
      for (const slot of steps.flatMap(slotsRead)) lastUse.set(slot, index);
    for (const slot of plan.outputs) lastUse.set(slot, Infinity);
  }
  return runs.flatMap(({ steps, isStraight }, index) =>
    isStraight
      ? straightLineTask(steps, (slot) => (lastUse.get(slot) ?? index) > index, schedulerFor(target))
      : tasksOfStep(steps[0], target, repeats),
  );
}
