/** Parallel scans: total each chunk, scan the totals in the same way, then scan each chunk from its predecessor's total. */

import { scalarTypeOf } from "../dtype.js";
import type { Expr } from "../expr.js";
import { denseLayout, sizeOf } from "../layout.js";
import type { Operand, Slot, StepOf } from "../plan.js";
import { type Dispatch, Shader, type ShaderContext } from "./shader.js";

const CHUNK = 32;

/** The next running value, from the last one and the inputs. */
const STEPS: Record<StepOf<"scan">["operation"]["op"], (running: Expr, ...inputs: Expr[]) => Expr> = {
  add: (running, x) => running.add(x),
  mul: (running, x) => running.mul(x),
  affine: (running, a, b) => a.mul(running).add(b),
};

export function scanDispatches(context: ShaderContext, step: StepOf<"scan">): Dispatch[] {
  const { operation, inputs } = step;
  const { op, axis } = operation;
  const [output] = step.outputs;
  const [{ shape }] = inputs;
  const type = scalarTypeOf(output.type);
  const chunks = shape.with(axis, Math.ceil(shape[axis] / CHUNK));
  const perChunk = (): Operand => ({ slot: { type, size: sizeOf(chunks) }, shape: chunks, ...denseLayout(chunks) });

  /** A thread for each chunk. It stores every running value, or else the chunk's `totals`. */
  const pass = (totals: readonly Operand[] | null, carries: Operand | null): Dispatch => {
    const shader = new Shader(context, output.size);
    return shader.forEach(sizeOf(chunks), (index) => {
      const place = shader.coordinates(index, chunks);
      const at = ({ slot, ...layout }: Operand, along: string): [Slot, string] => [
        slot,
        shader.position(place.with(axis, along), layout),
      ];
      const start = shader.let(`${place[axis]} * ${CHUNK}u`);
      const running = shader.var(shader.load(...at(inputs[inputs.length - 1], start)));
      const factor = totals && op === "affine" ? shader.var(shader.load(...at(inputs[0], start))) : null;
      const advance = (from: string, along: string): void => {
        const values = inputs.map((operand) => shader.let(shader.load(...at(operand, along))));
        shader.emit(`${running} = ${shader.apply(type, STEPS[op], from, ...values)};`);
        if (factor) shader.emit(`${factor} = ${shader.apply(type, STEPS.mul, factor, values[0])};`);
      };
      const store = (along: string): void => {
        if (!totals) shader.store(...at({ slot: output, shape, ...denseLayout(shape) }, along), running);
      };
      if (carries) {
        shader.nest(`if (${start} > 0u)`, () => advance(shader.load(...at(carries, `(${place[axis]} - 1u)`)), start));
      }
      store(start);
      shader.for(`${start} + 1u`, `min(${start} + ${CHUNK}u, ${shader.number(shape[axis])})`, "1u", (along) => {
        advance(running, along);
        store(along);
      });
      totals?.forEach(({ slot }, i) => void shader.store(slot, index, factor && i === 0 ? factor : running));
    });
  };

  if (chunks[axis] === 1) return [pass(null, null)];
  const totals = inputs.map(perChunk);
  const carries = perChunk();
  return [
    pass(totals, null),
    ...scanDispatches(context, { operation, inputs: totals, outputs: [carries.slot] }),
    pass(null, carries),
  ];
}
