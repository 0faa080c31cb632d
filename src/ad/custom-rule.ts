/**
 * The primitive behind custom rules. The function's body runs first, as a region. Then `CustomRule` takes its results, its
 * arguments and the tensors that it captured, and gives the results again, now differentiated by the rule for the
 * arguments, and by a replay of the body for what was captured.
 */

import type { Cotangent, DenseDerivative, Derivative, Pullback, Tangent } from "../core/derivative.js";
import { cut, unpick } from "../core/marks.js";
import type { BatchContext, FlatFunction, Variable } from "../core/primitive.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable, typesOf } from "../core/type.js";
import { mul } from "../primitives/arithmetic.js";
import { batchAll, castLike, ensureShape, sameValues, sumOver } from "../primitives/structural.js";
import { type Registered, register } from "../registry/table.js";
import { withRulesStaged } from "../staging/closures.js";
import { derived } from "../staging/derived.js";
import { type ClosedProgram, type Program, shareCaptured } from "../staging/program.js";
import { replaying } from "../staging/replay.js";
import { freshVariable, stageOn } from "../staging/stage.js";
import { pushForward } from "./accumulator.js";
import { plainRules } from "./compound.js";
import { rounded, sumOf } from "./cotangents.js";
import { absent, densify, propagateMasks } from "./masks.js";
import { TapedFunction } from "./tape.js";
import { transposed } from "./transpose.js";

/**
 * Maps the arguments' tangents to the results', or the results' cotangents to those of the `wanted` arguments.
 * @param operands The arguments, then what the function captured.
 */
export type RuleFunction = (
  seeds: readonly Derivative[],
  outputs: readonly Tensor[],
  operands: readonly Tensor[],
  wanted: readonly boolean[],
) => readonly Derivative[];

/** A rule as data. Its program takes the seeds, the outputs and the operands, and gives the results that are not null. */
interface StagedRule {
  readonly program: Program;
  readonly isPresent: readonly boolean[];
}

type Rule = RuleFunction | StagedRule;

export const RULES = ["forward", "backward", "body"] as const;

/** At least one direction is given. The other is its transpose. */
export interface Rules<Kind = RuleFunction> {
  /** For errors. */
  readonly name: string;
  /** The same for every call of one function. */
  readonly definition: object;
  readonly forward?: Kind;
  readonly backward?: Kind;
  /** Whether the rules use no tensor but those that they are given. */
  readonly isClosed?: boolean;
}

/** The inputs are the results, the arguments, what the body captured, then whatever only the rules use. */
export interface CustomParams extends Rules<Rule> {
  readonly results: number;
  readonly args: number;
  readonly captured: number;
  /** The results again, from the operands. It takes no seeds and no outputs. Needed only if something was captured. */
  readonly body?: Rule;
}

function run(rule: Rule, ...[seeds, outputs, operands, wanted]: Parameters<RuleFunction>): readonly Derivative[] {
  if (typeof rule === "function") return rule(seeds, outputs, operands, wanted);
  const { program, captured } = derived(rule, "", () => withRulesStaged({ program: rule.program, captured: [] }));
  const given = seeds.map((seed, i) => castLike(seed ?? absent(program.inputs[i].type), program.inputs[i].type));
  return unpick(replaying(program)([...given, ...outputs, ...operands, ...captured]), rule.isPresent);
}

const bodyOf =
  ({ body }: CustomParams): FlatFunction =>
  (operands) =>
    run(body as Rule, [], [], operands, []) as Tensor[];

/** The transpose of the direction that was given, for the marked seeds of that. */
function transposeOf(
  params: CustomParams,
  outputs: readonly Tensor[],
  operands: readonly Tensor[],
  isLinear: readonly boolean[],
  wanted: readonly boolean[],
): Pullback {
  const { name, definition, forward, backward } = params;
  const ends = [typesOf(operands.slice(0, params.args)), typesOf(outputs)];
  const [domain, image] = forward ? ends : ends.toReversed();
  const refusal = (cause: string): Error =>
    new TypeError(
      `${name}: the other mode needs the transpose of this rule, which must be linear in the derivatives that it is given, but it ${cause}; ` +
        "scale them by what depends on the primals alone, and solve for them with linalg.solve or fixedPoint",
    );
  // A backward rule need not be linear: clipping a gradient is what it is for.
  const requirements = forward ? { refusal, isStrict: true, definition } : { refusal, isStrict: false };
  const rule = (forward ?? backward) as Rule;
  return transposed(
    (seeds) => run(rule, seeds, outputs, operands, wanted),
    domain,
    isLinear,
    () => image,
    requirements,
  );
}

function pushArguments(
  params: CustomParams,
  outputs: readonly Tensor[],
  operands: readonly Tensor[],
  tangents: readonly (DenseDerivative | null)[],
): readonly (DenseDerivative | null)[] {
  const { forward } = params;
  if (forward) return propagateMasks(tangents, (seeds) => run(forward, seeds, outputs, operands, []));
  const all = outputs.map(isDifferentiable);
  return transposeOf(
    params,
    outputs,
    operands,
    all,
    tangents.map(Boolean),
  )(tangents, { wanted: all, masks: all }).map(
    (tangent, i) => tangent && rounded(densify(tangent, true), outputs[i].type),
  );
}

function pullbackOf(params: CustomParams, outputs: readonly Tensor[], operands: readonly Tensor[]): Pullback {
  const { results, args, backward } = params;
  return (totals, { wanted, masks }) => {
    const demand = { wanted: wanted.slice(results), masks: masks.slice(results) };
    const [ofArguments, ofCaptured] = [true, false].map((isArgument): readonly (Cotangent | null)[] => {
      const marks = demand.wanted.map((isWanted, i) => isWanted && i < args === isArgument);
      if (!marks.includes(true)) return [];
      if (!isArgument) return new TapedFunction(bodyOf(params), operands, marks).pullPartial(totals, demand, true);
      if (!backward) return transposeOf(params, outputs, operands, marks.slice(0, args), [])(totals, demand);
      const cotangents = totals.map((total, i) => total && rounded(total, outputs[i].type));
      return propagateMasks(cotangents, (seeds) => run(backward, seeds, outputs, operands, marks.slice(0, args)));
    });
    return wanted.map((_, i) => (i - results < args ? ofArguments : ofCaptured)[i - results] ?? null);
  };
}

/** The rules for a whole batch. The results, and so their derivatives, all have the batch axis. */
function batchedRules(params: CustomParams, { batched: marks, map }: BatchContext): Partial<CustomParams> {
  const [ofResults, ofOperands] = cut(marks, params.results);
  const [all, ofArguments] = [ofResults.map(() => true), ofOperands.slice(0, params.args)];
  const mapped =
    (rule: Rule, ofSeeds: readonly boolean[]): RuleFunction =>
    (seeds, outputs, operands, wanted) =>
      map(
        (values) =>
          run(rule, ...(cut(values, seeds.length, outputs.length) as [Derivative[], Tensor[], Tensor[]]), wanted),
        [...seeds, ...outputs, ...operands],
        [...ofSeeds, ...all.slice(0, outputs.length), ...ofOperands],
      );
  const summed = (cotangent: Derivative, i: number): Derivative =>
    !cotangent || ofArguments[i] ? cotangent : ensureShape(sumOver(cotangent, { axes: [0] }), cotangent.shape.slice(1));
  const { forward, backward, body } = params;
  return {
    forward: forward && mapped(forward, ofArguments),
    backward: backward && ((...call: Parameters<RuleFunction>) => mapped(backward, all)(...call).map(summed)),
    body: body && mapped(body, []),
    isClosed: params.isClosed && RULES.every((kind) => typeof params[kind] !== "object"),
  };
}

/** A rule that cannot be staged is an error only once it is used. */
function stageRules(
  params: CustomParams,
  inputs: readonly Variable[],
  outputs: readonly Variable[],
): [CustomParams, Tensor[]] {
  const operands = inputs.slice(params.results);
  const args = operands.slice(0, params.args);
  const failures: Partial<Record<(typeof RULES)[number], RuleFunction>> = {};
  const staged = RULES.flatMap((kind) => {
    const rule = params[kind];
    if (!rule) return [];
    const seeds = typesOf({ forward: args, backward: outputs, body: [] }[kind]).map(freshVariable);
    const given = kind === "body" ? [] : outputs;
    let results: readonly Derivative[] = [];
    const flat: FlatFunction = (values) => {
      const lists = cut(values, seeds.length, given.length) as [Tensor[], Tensor[], Tensor[]];
      results = run(
        rule,
        ...lists,
        args.map(({ type }) => isDifferentiable(type)),
      );
      return results.filter((result) => result !== null);
    };
    try {
      const closed: ClosedProgram = stageOn("jit", flat, [...seeds, ...given, ...operands]);
      return [{ kind, isPresent: results.map(Boolean), ...(kind === "body" ? withRulesStaged(closed) : closed) }];
    } catch (error) {
      failures[kind] = () => {
        throw error;
      };
      return [];
    }
  });
  const { programs, captured } = shareCaptured(staged);
  const rules = Object.fromEntries(staged.map(({ kind, isPresent }, i) => [kind, { program: programs[i], isPresent }]));
  return [{ ...params, ...rules, ...failures, isClosed: true }, captured];
}

const ofSquare: RuleFunction = ([seed], _, [x]) => [seed && mul(mul(seed, x), 2)];

export const customRule: Registered<CustomParams> = register<CustomParams>({
  name: "CustomRule",
  setsWeakness: true,
  passes: "alias",
  shape: (inputs, { results }) => inputs.slice(0, results),
  shortcut: (inputs, { results }) => sameValues(inputs.slice(0, results)),
  storageKernel: (inputs, { results }) => inputs.slice(0, results),
  ignoresInput: (index, { results, args, captured }) => index < results || index >= results + args + captured,
  stageRules: (params) => (params.isClosed ? null : (inputs, outputs) => stageRules(params, inputs, outputs)),
  jvp(inputs, tangents, params) {
    const outputs = customRule.apply(inputs, params);
    const operands = inputs.slice(params.results);
    const [, own, others] = cut(tangents, params.results, params.args);
    const fromArguments = own.some(Boolean) ? pushArguments(params, outputs, operands, own) : [];
    const fromCaptured = others.some(Boolean)
      ? pushForward(bodyOf(params), operands, [...own.map(() => null), ...others])[1]
      : [];
    const sums = outputs.map(({ type }, i): Tangent => {
      const [a, b] = [fromArguments[i], fromCaptured[i]];
      return b instanceof Error || !a || !b ? (b ?? a ?? null) : rounded(sumOf(a, b), type);
    });
    return [outputs, sums];
  },
  vjp(inputs, _, params) {
    const outputs = customRule.apply(inputs, params);
    const operands = inputs.slice(params.results);
    return { outputs, residuals: [...operands, ...outputs], pullback: pullbackOf(params, outputs, operands) };
  },
  ...plainRules(() => customRule),
  batch(inputs, params, context): Tensor[] {
    const { results } = params;
    const stacked = batchAll(inputs.slice(0, results), context);
    return customRule.apply([...stacked, ...inputs.slice(results)], { ...params, ...batchedRules(params, context) });
  },
  samples: [
    {
      inputs: [{ shape: [3] }],
      complete: ([x]) => [mul(x, x), x],
      params: {
        name: "square",
        definition: ofSquare,
        results: 1,
        args: 1,
        captured: 0,
        forward: ofSquare,
        backward: ofSquare,
      },
    },
  ],
});
