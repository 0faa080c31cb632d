/** Loops and branches inside compiled code. Their state lives in memory, where worker threads can see it too. */

import type { Plan, Slot, StepOf } from "../plan.js";
import { bytesOf, planArena } from "./arena.js";
import type { Func } from "./assembler.js";
import { add, and, type Code, copyMemory, type Int, i32, lt, mul, sub, v128 } from "./instructions.js";
import type { Arguments, HostTask, Task } from "./task.js";

/** An address, given the code for the running call's frame. */
export type Location = (frame: Code) => Int;

interface ControlContext {
  readonly f: Func;
  readonly frame: Code;
  /** One for each of the task's addresses. */
  readonly locations: readonly Location[];
  run(tasks: readonly AnyTask[], locate: (slot: Slot) => Location): void;
}

export interface ControlTask {
  readonly kind: "control";
  readonly args: Arguments;
  emit(context: ControlContext): void;
}

export type AnyTask = Task | HostTask | ControlTask;

type Scheduler = (plan: Plan) => AnyTask[];
type Runner = (context: ControlContext, inputs: readonly Location[], outputs: readonly Location[]) => void;

/** Reserves memory for as long as the task runs. */
function temporary(args: Arguments, bytes: number): (context: ControlContext) => Location {
  const index = args.addresses.length;
  args.address({ type: "bool", size: Math.max(bytes, 1) });
  return ({ locations }) => locations[index];
}

function nested(plan: Plan, args: Arguments, tasksOf: Scheduler): Runner {
  const tasks = tasksOf(plan);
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

/** The targets are slots of their own or slices of one; only whole vectors are moved inline, so neighbours are safe. */
function copyAll(
  { f, frame }: ControlContext,
  targets: readonly Location[],
  sources: readonly Location[],
  slots: readonly Slot[],
): void {
  for (const [i, target] of targets.entries()) {
    const [to, from] = [target, sources[i]].map((location) => f.once(location(frame)));
    const bytes = bytesOf(slots[i]);
    if (bytes > 256 || bytes % 4 !== 0) f.emit(copyMemory(to, from, bytes));
    else {
      // Moving what was just stored in pieces of the same width lets the processor forward it.
      const width = bytes % 16 === 0 ? 16 : bytes % 8 === 0 ? 8 : 4;
      for (let at = 0; at < bytes; at += width) {
        f.emit(
          width === 16
            ? v128.store(to, v128.load(from, at), at)
            : v128.storeLane(width, to, v128.loadSplat(width, from, at), 0, at),
        );
      }
    }
  }
}

export function loopTask({ operation, inputs }: StepOf<"loop">, args: Arguments, tasksOf: Scheduler): ControlTask {
  const { body, constants, carries, length, reverse } = operation;
  const carrySlots = body.outputs.slice(0, carries);
  const updated = carrySlots.map((slot) => temporary(args, bytesOf(slot)));
  const counter = temporary(args, 4);
  const runBody = nested(body, args, tasksOf);
  const emit = (context: ControlContext): void => {
    const { f, frame, locations } = context;
    const outputs = locations.slice(inputs.length, inputs.length + body.outputs.length);
    const state = outputs.slice(0, carries);
    const next = updated.map((location) => location(context));
    const slices = (arrays: readonly Location[], slots: readonly Slot[]): Location[] =>
      arrays.map((array, i) => (at) => add(array(at), mul(i32.load(counter(context)(at)), bytesOf(slots[i]))));
    const xs = slices(locations.slice(constants + carries, inputs.length), body.inputs.slice(constants + carries));
    const ys = slices(outputs.slice(carries), body.outputs.slice(carries));
    copyAll(context, state, locations.slice(constants), carrySlots);
    f.for(0, length, 1, (step) => {
      f.emit(i32.store(counter(context)(frame), reverse ? sub(length - 1, step) : step));
      runBody(context, [...locations.slice(0, constants), ...state, ...xs], [...next, ...ys]);
      copyAll(context, state, next, carrySlots);
    });
  };
  return { kind: "control", args, emit };
}

export function whileTask({ operation, inputs }: StepOf<"while">, args: Arguments, tasksOf: Scheduler): ControlTask {
  const { body, constants, maxSteps } = operation;
  const updated = body.outputs.map((slot) => temporary(args, bytesOf(slot)));
  const counter = temporary(args, 4);
  const runBody = nested(body, args, tasksOf);
  const emit = (context: ControlContext): void => {
    const { f, frame, locations } = context;
    const state = locations.slice(inputs.length, inputs.length + updated.length);
    const operands = [...locations.slice(0, constants), ...state];
    const next = updated.map((location) => location(context));
    const steps = counter(context)(frame);
    copyAll(context, state, locations.slice(constants), body.outputs);
    f.emit(i32.store(steps, 0));
    f.repeat(() => {
      const goesOn = f.once(and(i32.load8(state[0](frame)), maxSteps === null ? 1 : lt(i32.load(steps), maxSteps)));
      f.if(goesOn, () => {
        runBody(context, operands, next);
        copyAll(context, state, next, body.outputs);
        f.increment(steps, 1);
      });
      return goesOn;
    });
  };
  return { kind: "control", args, emit };
}

export function branchTask(
  { operation, inputs, outputs }: StepOf<"branch">,
  args: Arguments,
  tasksOf: Scheduler,
): ControlTask {
  const branches = [operation.onTrue, operation.onFalse].map((plan) => nested(plan, args, tasksOf));
  const emit = (context: ControlContext): void => {
    const { f, frame, locations } = context;
    const [onTrue, onFalse] = branches.map(
      (run) => () =>
        run(context, locations.slice(1, inputs.length), locations.slice(inputs.length, inputs.length + outputs.length)),
    );
    f.if(i32.load8(locations[0](frame)), onTrue, onFalse);
  };
  return { kind: "control", args, emit };
}
