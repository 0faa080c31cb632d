/** How errors name types, values and operations. */

import { Placeholder } from "./placeholder.js";
import type { TensorType } from "./type.js";

export const showShape = (shape: readonly unknown[]): string => `[${shape.join(", ")}]`;
export const showType = ({ dtype, shape }: TensorType): string => `${dtype}${showShape(shape)}`;

/** Names any value briefly, for an error. */
export function show(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, 40));
  if (typeof value === "function") return "a function";
  if (typeof value === "bigint") return `the BigInt ${value}n`;
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value))
    return value.length <= 8 && !value.some(Array.isArray) ? showShape(value.map(show)) : `an array of ${value.length}`;
  if ("storage" in value && value.storage instanceof Placeholder && value.storage.description)
    return value.storage.description;
  if ("dtype" in value && "shape" in value && Array.isArray(value.shape))
    return `a ${showType(value as TensorType)} tensor`;
  const name = value.constructor?.name || "Object";
  return name === "Object" ? "an object" : `${/^[AEIO]/.test(name) ? "an" : "a"} ${name}`;
}

const OTHER_NAMES = new Map([
  ["MatMul", "matmul"],
  ["While", "whileLoop"],
]);

/** The name that users know a primitive by. */
export const operationName = (primitive: string): string =>
  OTHER_NAMES.get(primitive) ?? primitive[0].toLowerCase() + primitive.slice(1);
