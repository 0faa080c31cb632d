/** Custom rules, as closures or as programs. */

import type { Derivative } from "../core/derivative.js";
import { unpick } from "../core/marks.js";
import type { Tensor } from "../core/tensor.js";
import { castLike } from "../primitives/structural.js";
import { withRulesStaged } from "../staging/closures.js";
import { derived } from "../staging/derived.js";
import type { Program } from "../staging/program.js";
import { replaying } from "../staging/replay.js";
import { absent } from "./masks.js";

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

export type Rule = RuleFunction | StagedRule;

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

export function runRule(
  rule: Rule,
  ...[seeds, outputs, operands, wanted]: Parameters<RuleFunction>
): readonly Derivative[] {
  if (typeof rule === "function") return rule(seeds, outputs, operands, wanted);
  const { program, captured } = derived(rule, "", () => withRulesStaged({ program: rule.program, captured: [] }));
  const given = seeds.map((seed, i) => castLike(seed ?? absent(program.inputs[i].type), program.inputs[i].type));
  return unpick(replaying(program)([...given, ...outputs, ...operands, ...captured]), rule.isPresent);
}
