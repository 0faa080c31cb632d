/** A call to a compiled program. A transform of it is a call to the transformed program, so it stays compiled. */

import { pushForward } from "../ad/accumulator.js";
import { pullBack } from "../ad/tape.js";
import { cut, presence, present, unpick } from "../core/marks.js";
import type { Derivative } from "../core/primitive.js";
import { hasLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { mul } from "../primitives/arithmetic.js";
import { identity } from "../primitives/structural.js";
import { sin } from "../primitives/trigonometric.js";
import { register } from "../registry/table.js";
import { dependentOutputs, typesOf } from "../staging/program.js";
import { stagedSample } from "../staging/samples.js";
import { isReusable, stage } from "../staging/stage.js";
import { Subprogram } from "../staging/subprogram.js";
import { mapFlat } from "../vmap/batcher.js";
import { lowerProgram } from "./lower.js";

function callDerived(
  source: Subprogram,
  key: string,
  inputs: readonly Tensor[],
  f: (inputs: readonly Tensor[]) => readonly Derivative[],
): Derivative[] {
  const fullKey = key + inputs.map(({ type }) => type.key);
  let derived = source.derived.get(fullKey);
  if (!derived) {
    let results: readonly Derivative[] = [];
    const flat = (values: readonly Tensor[]): Tensor[] => {
      results = f(values);
      return present(results);
    };
    const closed = stage("jit", flat, typesOf(inputs));
    derived = { body: new Subprogram(closed.program), captured: closed.captured, present: presence(results) };
    if (isReusable(closed)) source.derived.set(fullKey, derived);
  }
  return unpick(callProgram(derived.body, [...inputs, ...derived.captured]), derived.present);
}

const callPrimitive = register<Subprogram>({
  name: "Jit",
  setsWeakness: true,
  shape: (_, { program }) => typesOf(program.outputs),
  shortcut: (inputs, body) => body.execute("jit", inputs),
  storageKernel: (inputs, body) => lowerProgram(body.simplified, inputs),
  rescope: (body, scope) => body.rescoped(scope),
  // The backward program recomputes what it needs, so only the inputs cross between the two.
  saves: { inputs: "all" },
  unusedGradients: "all",
  backward:
    ({ inputs, params: body }) =>
    (cotangents, wanted) => {
      const marks = presence(cotangents);
      return callDerived(body, `backward ${marks} ${wanted}`, [...inputs, ...present(cotangents)], (values) => {
        const [primals, seeds] = cut(values, inputs.length);
        return pullBack(body.call, primals, wanted, unpick(seeds, marks));
      });
    },
  forward(tangents, { inputs, params: body }) {
    const marks = presence(tangents);
    return callDerived(body, `forward ${marks}`, [...inputs, ...present(tangents)], (values) => {
      const [primals, seeds] = cut(values, inputs.length);
      return pushForward(body.call, primals, unpick(seeds, marks))[1];
    });
  },
  batch(inputs, body, context) {
    const varies = dependentOutputs(body.program, context.batched, false);
    const outputs = callDerived(body, `batch ${context.batched}`, inputs, (values) =>
      mapFlat(body.call, values, context, varies),
    ) as Tensor[];
    return outputs.map((output, i) => (varies[i] ? output : context.unbatched(output)));
  },
  samples: [
    stagedSample([{ shape: [3] }, { shape: [3] }], (staged) => staged(2, ([x, y]) => [mul(sin(x), y), sin(y)])),
  ],
});

/** Inside another staged function the program is inlined, so that it fuses with its surroundings. */
export function callProgram(body: Subprogram, inputs: readonly Tensor[]): Tensor[] {
  return hasLayer("stages") ? body.call(inputs).map(identity) : callPrimitive.apply(inputs, body);
}
