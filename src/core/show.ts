/** How errors name types, values and operations. */

import { Placeholder } from "./placeholder.js";
import { type TensorType, ValueType } from "./type.js";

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
  if ("dtype" in value && "shape" in value && Array.isArray(value.shape)) {
    const isForeign = "storage" in value && "type" in value && !(value.type instanceof ValueType);
    const origin =
      " from a second copy of cotangent (keep one copy, which npm dedupe may do, or pass tensor(x.data(), { shape }))";
    return `a ${showType(value as TensorType)} tensor${isForeign ? origin : ""}`;
  }
  const name = value.constructor?.name || "Object";
  if (name !== "Object") return `${/^[AEIO]/.test(name) ? "an" : "a"} ${name}`;
  const fields = Object.keys(value)
    .map((field, i) => (i < 4 ? field.slice(0, 40) : "..."))
    .slice(0, 5);
  return fields.length > 0 ? `an object { ${fields.join(", ")} }` : "an object";
}

const OTHER_NAMES = new Map([
  ["MatMul", "matmul"],
  ["While", "whileLoop"],
]);

/** The name that users know a primitive by. */
export const operationName = (primitive: string): string =>
  OTHER_NAMES.get(primitive) ?? primitive[0].toLowerCase() + primitive.slice(1);
