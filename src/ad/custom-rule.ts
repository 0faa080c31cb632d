/**
 * Custom rules and checkpoints are one primitive. The function runs first, while its operations are recorded.
 * Then `CustomRule` takes the arguments, the tensors that the function captured and the results, and gives the results
 * again, now differentiated by its own rules: the user's for the arguments, and a replay of the record for what was captured.
 */

import { type AnyPrimitive, type Derivative, type Scope, userRules } from "../core/primitive.js";
import { activeLayers, apply, type Layer, withLayer } from "../core/stack.js";
import { lastTensorId, type Tensor } from "../core/tensor.js";
import { range } from "../kernels/layout.js";
import { mul } from "../primitives/arithmetic.js";
import { sumDerivatives } from "../primitives/elementwise.js";
import { barrier, batchAll, detach, ensureShape, identity, sameValues, sumOver } from "../primitives/structural.js";
import { register } from "../registry/table.js";
import { type Program, Recording, replay, substitution } from "../staging/program.js";
import { pushForward } from "./accumulator.js";
import { withReadCheck } from "./boundary.js";
import { pullBack } from "./tape.js";

/** Takes the operands, the outputs and the derivatives to propagate. */
type Rule = (lists: readonly (readonly Derivative[])[], wanted: readonly boolean[]) => readonly Derivative[];

interface CustomParams {
  readonly operands: number;
  readonly savesOutputs: boolean;
  readonly backward: Rule;
  readonly forward: Rule;
}

const within =
  (scope: Scope, rule: Rule): Rule =>
  (lists, wanted) =>
    scope(lists, (inner) => rule(inner, wanted));

const ofSquare: Rule = ([[x], , [seed]]) => [seed && mul(mul(seed, x as Tensor), 2)];

const customPrimitive = register<CustomParams>({
  name: "CustomRule",
  setsWeakness: true,
  shape: (inputs, { operands }) => inputs.slice(operands),
  shortcut: (inputs, { operands }) => sameValues(inputs.slice(operands)),
  passesFrom: ({ operands }) => operands,
  ignoresInput: (index, { operands }) => index >= operands,
  savesFor: ({ operands, savesOutputs }) => ({ inputs: range(operands), outputs: savesOutputs ? "all" : undefined }),
  unusedGradients: "all",
  backward:
    ({ inputs, outputs, params }) =>
    (cotangents, wanted) => [
      ...params.backward([inputs.slice(0, params.operands), outputs, cotangents], wanted.slice(0, params.operands)),
      ...cotangents.map(() => null),
    ],
  forward: (tangents, { inputs, outputs, params }) =>
    params.forward([inputs.slice(0, params.operands), outputs, tangents.slice(0, params.operands)], []),
  rescope: (params, scope) => ({
    ...params,
    backward: within(scope, params.backward),
    forward: within(scope, params.forward),
  }),
  batch(inputs, params, { batched, size, reenter }): Tensor[] {
    const { operands } = params;
    const perExample = within(reenter([batched, true, true]), params.backward);
    const backward: Rule = (lists, wanted) =>
      perExample(lists, wanted).map((cotangent, i) =>
        !cotangent || batched[i] ? cotangent : ensureShape(sumOver(cotangent, { axes: [0] }), cotangent.shape.slice(1)),
      );
    const results = batchAll(inputs.slice(operands), { batched: batched.slice(operands), size });
    return customPrimitive.apply([...inputs.slice(0, operands), ...results], {
      ...params,
      backward,
      forward: within(reenter([batched, true, batched]), params.forward),
    });
  },
  samples: [
    {
      inputs: [{ shape: [3] }],
      complete: ([x]) => [x, mul(x, x)],
      params: { operands: 1, savesOutputs: false, backward: ofSquare, forward: ofSquare },
    },
  ],
});

class Recorder implements Layer {
  readonly role = "records";
  readonly recording = new Recording();
  private readonly detached = new Map<Tensor, Tensor>();
  private readonly made = new WeakSet<Tensor>();

  /** @param hides Whether the transforms beneath are to see constants only, and so save nothing. */
  constructor(private readonly hides: boolean) {}

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const outputs = apply(primitive, this.hides ? inputs.map((input) => this.hidden(input)) : inputs, params);
    this.recording.addEquation(primitive, params, inputs, outputs);
    for (const output of outputs) this.made.add(output);
    return outputs;
  }

  private hidden(input: Tensor): Tensor {
    if (input.isLiteral || this.made.has(input)) return input;
    if (!this.detached.has(input)) this.detached.set(input, detach(input));
    return this.detached.get(input) as Tensor;
  }
}

/** A rule for the arguments alone. */
export interface UserRules {
  backward(
    args: readonly Tensor[],
    cotangents: readonly Derivative[],
    wanted: readonly boolean[],
  ): readonly Derivative[];
  forward(args: readonly Tensor[], tangents: readonly Derivative[]): readonly Derivative[];
}

// Apart from `withRules`, so that these closures can keep none of its tensors alive.
function rulesFor(
  program: Program,
  argumentCount: number,
  user: UserRules | null,
  resultIds: readonly (number | null)[],
): Pick<CustomParams, "backward" | "forward"> {
  const rerun = (inputs: readonly Tensor[]): Tensor[] => replay(program, inputs);
  // A rule that uses the function's result means the result with this rule, which matters at higher orders.
  const onOutputs = (outputs: readonly Derivative[], rule: () => readonly Derivative[]): readonly Derivative[] => {
    userRules.calls++;
    return substitution(new Map(resultIds.flatMap((id, i) => (id === null ? [] : [[id, outputs[i] as Tensor]]))))(
      [],
      rule,
    );
  };
  return {
    backward([inputs, outputs, cotangents], wanted) {
      const operands = inputs as readonly Tensor[];
      const replayed = wanted.map((isWanted, i) => isWanted && i >= argumentCount);
      const ofCaptured = replayed.includes(true)
        ? pullBack(
            rerun,
            operands.map((x) => barrier.apply([x])[0]),
            replayed,
            cotangents,
          )
        : [];
      const ofArguments =
        user && wanted.slice(0, argumentCount).includes(true)
          ? onOutputs(outputs, () => user.backward(operands.slice(0, argumentCount), cotangents, wanted))
          : [];
      return operands.map((_, i) => (i < argumentCount ? ofArguments[i] : ofCaptured[i]) ?? null);
    },
    forward([inputs, outputs, tangents]) {
      const operands = inputs as readonly Tensor[];
      const [own, replayed] = [
        tangents.slice(0, argumentCount),
        tangents.map((tangent, i) => (i < argumentCount ? null : tangent)),
      ];
      const fromCaptured = replayed.some(Boolean) ? pushForward(rerun, operands, replayed)[1] : [];
      const fromArguments =
        user && own.some(Boolean) ? onOutputs(outputs, () => user.forward(operands.slice(0, argumentCount), own)) : [];
      return outputs.map((_, i) => sumDerivatives(fromArguments[i] ?? null, fromCaptured[i] ?? null));
    },
  };
}

/**
 * @param usesResiduals Whether the user's rules close over values that the function computed. Those must stay
 * differentiable, unless a single first-order transform is all that will ever look.
 */
export function withRules(
  args: readonly Tensor[],
  usesResiduals: boolean,
  run: (args: readonly Tensor[]) => [readonly Tensor[], UserRules | null],
): readonly Tensor[] {
  const watching = activeLayers().filter(
    ({ role }) => role === "differentiates" || role === "stages" || role === "records",
  );
  if (watching.length === 0) return run(args)[0];
  const recorder = new Recorder(!usesResiduals || (watching.length === 1 && watching[0].isFirstOrder === true));
  const handles = args.map(identity);
  for (const handle of handles) recorder.recording.addArgument(handle);
  const newest = lastTensorId();
  const [results, user] = withLayer(recorder, () => withReadCheck(null, () => run(handles)));
  const { program, captured } = recorder.recording.finish(results);
  const resultIds = results.map((result) => (usesResiduals && result.id > newest ? result.id : null));
  const params = {
    operands: args.length + captured.length,
    savesOutputs: usesResiduals,
    ...rulesFor(program, args.length, user, resultIds),
  };
  return customPrimitive.apply([...args, ...captured, ...results], params);
}
