/**
 * Custom rules and checkpoints are one primitive. The function runs first, while its operations are recorded.
 * Then `CustomRule` takes the arguments, the tensors that the function captured and the results, and gives the results
 * again, now differentiated by its own rules: the user's for the arguments, and a replay of the record for what was captured.
 */

import type { AnyPrimitive, Derivative, Scope } from "../core/primitive.js";
import { type Program, Recording, replay, substitution, typesOf } from "../core/program.js";
import { activeLayers, apply, checkFunction, type Layer, synchronous, withLayer } from "../core/stack.js";
import { lastTensorId, type Tensor } from "../core/tensor.js";
import { flattenTensors, type TreeStructure } from "../core/tree.js";
import type { ArgumentsLike, Tensors, TreeLike } from "../core/tree-types.js";
import { isDifferentiable, show } from "../core/type.js";
import { range } from "../kernels/layout.js";
import { mul } from "../registry/arithmetic.js";
import { sumDerivatives } from "../registry/elementwise.js";
import {
  barrier,
  batchAll,
  constantLike,
  detach,
  ensureShape,
  identity,
  orZeros,
  sameValues,
  sumOver,
} from "../registry/structural.js";
import { register } from "../registry/table.js";
import { pushForward } from "./accumulator.js";
import { matchDerivatives, publish } from "./boundary.js";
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
interface UserRules {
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
  const onOutputs = (outputs: readonly Derivative[], rule: () => readonly Derivative[]): readonly Derivative[] =>
    substitution(new Map(resultIds.flatMap((id, i) => (id === null ? [] : [[id, outputs[i] as Tensor]]))))([], rule);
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
  const [results, user] = withLayer(recorder, () => run(handles));
  const { program, captured } = recorder.recording.finish(results);
  const resultIds = results.map((result) => (usesResiduals && result.id > newest ? result.id : null));
  const params = {
    operands: args.length + captured.length,
    savesOutputs: usesResiduals,
    ...rulesFor(program, args.length, user, resultIds),
  };
  return customPrimitive.apply([...args, ...captured, ...results], params);
}

/** The transpose of a linear map: its derivative at zero, in reverse. */
function transposed(
  map: (seeds: readonly Tensor[]) => readonly Derivative[],
  domain: readonly Tensor["type"][],
  image: readonly Tensor["type"][],
  seeds: readonly Derivative[],
): Derivative[] {
  const zeros = domain.map((type) => constantLike(type, 0));
  return pullBack(
    (inputs) => map(inputs).map((result, i) => orZeros(result, image[i])),
    zeros,
    domain.map(isDifferentiable),
    seeds,
  );
}

function checkPair(name: string, who: string, expected: string, result: unknown): [unknown, unknown] {
  if (Array.isArray(result) && result.length === 2) return result as [unknown, unknown];
  throw new TypeError(`${name}: ${who} must return ${expected}, but it returned ${show(result)}`);
}

function vjpRules(
  name: string,
  backward: (cotangent: unknown) => unknown,
  argumentTree: TreeStructure,
  argumentCount: number,
  resultTree: TreeStructure,
  resultTypes: readonly Tensor["type"][],
): UserRules {
  const pull = (args: readonly Tensor[], cotangents: readonly Derivative[]): Derivative[] => {
    const given = backward(resultTree.build(resultTypes.map((type, i) => identity(orZeros(cotangents[i], type)))));
    if (!Array.isArray(given) || given.length !== argumentCount) {
      throw new TypeError(
        `${name}: the backward function returned ${show(given)}; return an array with one cotangent for each of the ${argumentCount} arguments, and null for zero`,
      );
    }
    return matchDerivatives(name, "the backward function's result", given, argumentTree, typesOf(args));
  };
  return {
    backward: pull,
    forward: (args, tangents) =>
      transposed((cotangents) => pull(args, cotangents), resultTypes, typesOf(args), tangents),
  };
}

const labelled = (transform: string, { name }: { name: string }): string =>
  name ? `${transform}(${name})` : transform;

/**
 * A function with its own gradient. `f` returns its value and a closure that maps the value's cotangent to one
 * cotangent for each argument.
 * Forward mode uses the closure's transpose. Tensors that `f` captures are differentiated through its body as usual.
 * @group Custom rules
 * @example
 * ```ts
 * import { customVjp, grad, type Tensor } from "cotangent";
 *
 * const clipGradient = customVjp((x: Tensor) => [x, (cotangent: Tensor) => [cotangent.clip(-1, 1)]]);
 * console.log(grad((x: Tensor) => clipGradient(x).mul(50))(3).item()); // 1
 * ```
 */
export function customVjp<Args extends unknown[] = Tensor[], Result = unknown>(
  f: (
    ...args: Args
  ) => readonly [
    Result,
    (cotangent: Tensors<Result>) => readonly [...{ [Index in keyof Args]: NoInfer<TreeLike<Args[Index]>> | null }],
  ],
): (...args: ArgumentsLike<Args>) => Tensors<Result> {
  checkFunction("customVjp", f);
  const name = labelled("customVjp", f);
  return (...args) => {
    const [leaves, argumentTree] = flattenTensors(name, "args", args);
    let resultTree!: TreeStructure;
    const outputs = withRules(leaves, true, (handles) => {
      const [value, backward] = checkPair(
        name,
        "the function",
        "[value, backward]",
        synchronous(name, f(...(argumentTree.build(handles) as Args))),
      );
      checkFunction(`${name}: backward`, backward);
      const [results, tree] = flattenTensors(name, "the value", value);
      resultTree = tree;
      return [
        results,
        vjpRules(name, backward as (cotangent: unknown) => unknown, argumentTree, args.length, tree, typesOf(results)),
      ];
    });
    return resultTree.build(outputs) as Tensors<Result>;
  };
}

function jvpRules(
  name: string,
  rule: (primals: never, tangents: never) => unknown,
  argumentTree: TreeStructure,
  resultTree: TreeStructure,
  resultTypes: readonly Tensor["type"][],
): UserRules {
  const push = (args: readonly Tensor[], tangents: readonly Derivative[]): Derivative[] => {
    const [primals, directions] = [args, args.map((arg, i) => publish(tangents[i], arg))].map(
      (leaves) => argumentTree.build(leaves) as never,
    );
    const [, tangent] = checkPair(name, "the rule", "[output, tangent]", synchronous(name, rule(primals, directions)));
    return matchDerivatives(name, "the rule's tangent", tangent, resultTree, resultTypes);
  };
  return {
    forward: push,
    backward: (args, cotangents) =>
      transposed((tangents) => push(args, tangents), typesOf(args), resultTypes, cotangents),
  };
}

/**
 * `f` with its own derivative, in both modes. `rule(primals, tangents)` returns `[output, tangent]`, and must be
 * linear in the tangents. It may call the function that it defines.
 * @group Custom rules
 * @example
 * ```ts
 * import { customJvp, grad, type Tensor } from "cotangent";
 *
 * const straightThrough = customJvp(
 *   (x: Tensor) => x.round(),
 *   ([x], [tangent]) => [x.round(), tangent],
 * );
 * console.log(straightThrough(2.7).item(), grad(straightThrough)(2.7).item()); // 3 1
 * ```
 */
export function customJvp<Args extends unknown[] = Tensor[], Result = unknown>(
  f: (...args: Args) => Result,
  rule: NoInfer<
    (
      primals: { [Index in keyof Args]: Tensors<Args[Index]> },
      tangents: { [Index in keyof Args]: Tensors<Args[Index]> },
    ) => readonly [TreeLike<Result>, TreeLike<Result>]
  >,
): (...args: ArgumentsLike<Args>) => Tensors<Result> {
  checkFunction("customJvp", f);
  checkFunction("customJvp", rule);
  const name = labelled("customJvp", f);
  return (...args) => {
    const [leaves, argumentTree] = flattenTensors(name, "args", args);
    let resultTree!: TreeStructure;
    const outputs = withRules(leaves, false, (handles) => {
      const [results, tree] = flattenTensors(
        name,
        "the result",
        synchronous(name, f(...(argumentTree.build(handles) as Args))),
      );
      resultTree = tree;
      return [results, jvpRules(name, rule, argumentTree, tree, typesOf(results))];
    });
    return resultTree.build(outputs) as Tensors<Result>;
  };
}

/**
 * `f`, with its intermediate values recomputed during the backward pass instead of stored. Only its arguments and the
 * tensors that it captures are kept.
 * @group Custom rules
 * @example
 * ```ts
 * import { checkpoint, grad, type Tensor } from "cotangent";
 *
 * const block = checkpoint((x: Tensor) => x.square().square());
 * console.log(grad(block)(2).item()); // 32
 * ```
 */
export function checkpoint<Args extends unknown[] = Tensor[], Result = unknown>(
  f: (...args: Args) => Result,
): (...args: Args) => Tensors<Result> {
  checkFunction("checkpoint", f);
  return (...args) => {
    let resultTree!: TreeStructure;
    // With no rule of its own, every tensor that the function uses counts as captured.
    const outputs = withRules([], false, () => {
      const [results, tree] = flattenTensors("checkpoint", "the result", synchronous("checkpoint", f(...args)));
      resultTree = tree;
      return [results, null];
    });
    return resultTree.build(outputs) as Tensors<Result>;
  };
}
