/** Loops and branches inside compiled code. Their state lives in memory, where worker threads can see it too. */

import type { Func } from "../ir/builder.js";
import { add, and, type Code, type Int, load, lt, mul, store, sub } from "../ir/code.js";
import type { Plan, Slot, StepOf } from "../plan.js";
import { bytesOf, planArena } from "./arena.js";
import type { Arguments, HostTask, Task } from "./task.js";

/** An address, given the code for the running call's frame. */
export type Location = (frame: Code) => Int;

export interface ControlContext {
  readonly f: Func;
  readonly frame: Code;
  /** One for each of the task's addresses. */
  readonly locations: readonly Location[];
  run(tasks: readonly AnyTask[], locate: (slot: Slot) => Location): void;
  /** Emits into a function of its own, which the engine optimises as soon as it is hot. */
  apart(emit: (context: ControlContext) => void): void;
}

export interface ControlTask {
  readonly kind: "control";
  readonly args: Arguments;
  /** The tasks that it runs, besides checks of one value. */
  readonly inner: readonly AnyTask[];
  emit(context: ControlContext): void;
}

export type AnyTask = Task | HostTask | ControlTask;

/** @param repeats Whether the plan is inside a loop. */
export type Scheduler = (plan: Plan, repeats: boolean) => AnyTask[];
type Runner = (context: ControlContext, inputs: readonly Location[], outputs: readonly Location[]) => void;

/** Reserves memory for as long as the task runs. */
function temporary(args: Arguments, bytes: number): (context: ControlContext) => Location {
  const index = args.addresses.length;
  args.address({ type: "bool", size: Math.max(bytes, 1) });
  return ({ locations }) => locations[index];
}

function nested(plan: Plan, args: Arguments, tasks: readonly AnyTask[]): Runner {
  const external = [...plan.inputs, ...plan.outputs];
  const { offsets, bytes } = planArena(tasks, external, []);
  const arena = temporary(args, bytes);
  return (context, inputs, outputs) => {
    const bound = new Map([...inputs, ...outputs].map((location, i) => [external[i], location]));
    context.run(
      tasks,
      (slot) => bound.get(slot) ?? ((frame) => add(arena(context)(frame), offsets.get(slot) as number)),
    );
  };
}

export function loopTask({ operation, inputs }: StepOf<"loop">, args: Arguments, tasksOf: Scheduler): ControlTask {
  const { body, constants, carries, length, reverse, isCounted } = operation;
  const counter = temporary(args, 4);
  const inner = tasksOf(body, true);
  const runBody = nested(body, args, inner);
  const emit = (context: ControlContext): void => {
    const { f, frame, locations } = context;
    const outputs = locations.slice(inputs.length, inputs.length + body.outputs.length);
    const slices = (arrays: readonly Location[], slots: readonly Slot[]): Location[] =>
      arrays.map((array, i) => (at) => add(array(at), mul(load("i32", counter(context)(at)), bytesOf(slots[i]))));
    const xs = slices(locations.slice(constants + carries, inputs.length), body.inputs.slice(constants + carries));
    const ys = slices(outputs.slice(carries), body.outputs.slice(carries));
    const count = f.once(isCounted ? load("i32", outputs[0](frame)) : length);
    f.for(0, count, 1, (step) => {
      f.emit(store("i32", counter(context)(frame), reverse ? sub(sub(count, 1), step) : step));
      runBody(context, [...locations.slice(0, constants + carries), ...xs], [...outputs.slice(0, carries), ...ys]);
    });
  };
  return { kind: "control", args, inner, emit };
}

export function whileTask({ operation, inputs }: StepOf<"while">, args: Arguments, tasksOf: Scheduler): ControlTask {
  const { body, constants, maxSteps } = operation;
  const inner = tasksOf(body, true);
  const runBody = nested(body, args, inner);
  const emit = (context: ControlContext): void => {
    const { f, frame, locations } = context;
    const operands = locations.slice(0, inputs.length);
    const steps = f.local(0);
    f.while(and(load("bool", operands[constants](frame)), maxSteps === null ? 1 : lt(steps, maxSteps)), () => {
      runBody(context, operands, operands.slice(constants));
      f.set(steps, add(steps, 1));
    });
  };
  return { kind: "control", args, inner, emit };
}

export function branchTask(
  { operation, inputs, outputs }: StepOf<"branch">,
  args: Arguments,
  tasksOf: Scheduler,
  repeats: boolean,
): ControlTask {
  const plans = [operation.onTrue, operation.onFalse];
  const tasks = plans.map((plan) => tasksOf(plan, repeats));
  const branches = plans.map((plan, i) => nested(plan, args, tasks[i]));
  const emit = (context: ControlContext): void => {
    const { f, frame, locations } = context;
    const [onTrue, onFalse] = branches.map(
      (run) => () =>
        run(context, locations.slice(1, inputs.length), locations.slice(inputs.length, inputs.length + outputs.length)),
    );
    f.if(load("bool", locations[0](frame)), onTrue, onFalse);
  };
  return { kind: "control", args, inner: tasks.flat(), emit };
}
