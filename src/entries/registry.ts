/**
 * The table of primitives, and the way to add to it.
 * @module cotangent/registry
 */

// The table is complete only once the whole library has loaded.
import "./index.js";
import { callbackPrimitive } from "../inspect/debug.js";
import { extremePrimitive } from "../primitives/scatter-extremes.js";

callbackPrimitive();
extremePrimitive("min");
extremePrimitive("max");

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
export { primitives, unusedGradients } from "../registry/table.js";
