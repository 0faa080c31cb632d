/** The transforms that give a function rules of its own. */

import { checkFunction, synchronous } from "../core/checks.js";
import type { Derivative } from "../core/primitive.js";
import { show } from "../core/show.js";
import { activeLayers } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { flattenTensors, type TreeStructure } from "../core/tree.js";
import type { ArgumentsLike, Tensors, TreeLike } from "../core/tree-types.js";
import { identity, orZeros } from "../primitives/structural.js";
import { typesOf } from "../staging/program.js";
import { flattenResult, matchDerivatives, publish, withReadCheck } from "./boundary.js";
import { type UserRules, withRules } from "./custom-rule.js";
import { Transposition } from "./transpose.js";

/** A rule may read values only where nothing differentiates the rule itself, as its transpose and higher orders do. */
function runRule(name: string, rule: () => unknown): unknown {
  const layers = activeLayers();
  const check = (tensor: Tensor): void => {
    if (layers.some((layer) => layer.follows?.(tensor)))
      throw new TypeError(
        `${name}: the rule reads a value that this derivative must follow; write the rule with tensor operations, or read stopGradient(x) if it only decides a branch`,
      );
  };
  return synchronous(name, withReadCheck(check, rule));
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
    const cotangent = resultTree.build(resultTypes.map((type, i) => identity(orZeros(cotangents[i], type))));
    const given = runRule(name, () => backward(cotangent));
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
      new Transposition(name, backward).run((seeds) => pull(args, seeds), resultTypes, typesOf(args), tangents, false),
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
    const [, tangent] = checkPair(
      name,
      "the rule",
      "[output, tangent]",
      runRule(name, () => rule(primals, directions)),
    );
    return matchDerivatives(name, "the rule's tangent", tangent, resultTree, resultTypes);
  };
  return {
    forward: push,
    backward: (args, cotangents) =>
      new Transposition(name, rule).run((seeds) => push(args, seeds), typesOf(args), resultTypes, cotangents, true),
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
    const body = (handles: readonly Tensor[]): Tensor[] => {
      const [results, tree] = flattenTensors(
        name,
        "the result",
        synchronous(name, f(...(argumentTree.build(handles) as Args))),
      );
      resultTree = tree;
      return results;
    };
    const outputs =
      Transposition.throughBody(rule, leaves, () => body(leaves)) ??
      withRules(leaves, false, (handles) => {
        const results = body(handles);
        return [results, jvpRules(name, rule, argumentTree, resultTree, typesOf(results))];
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
      const [results, tree] = flattenResult("checkpoint", () => f(...args));
      resultTree = tree;
      return [results, null];
    });
    return resultTree.build(outputs) as Tensors<Result>;
  };
}
