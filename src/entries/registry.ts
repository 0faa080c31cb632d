/**
 * The table of primitives, and the way to add to it.
 * @module cotangent/registry
 */

import "./index.js";

export type { Derivative } from "../core/derivative.js";
export type {
  BackwardFunction,
  BatchContext,
  Primitive,
  PrimitiveRules,
  RuleContext,
  Sample,
  SampleInput,
  Saves,
} from "../core/primitive.js";
export { definePrimitive, type PrimitiveDeclaration } from "../primitives/user-defined.js";
export { primitives, unusedGradients } from "./primitive-list.js";
