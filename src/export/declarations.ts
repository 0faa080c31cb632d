/** The `.d.ts` of an exported module. */

import { literal, type Signature } from "./signature.js";

/** A longer result whose elements are alike is typed as an array. */
const LONGEST_TUPLE = 16;

function typeOf(signature: Signature, isArgument: boolean): string {
  if ("leaf" in signature) {
    const { arrays, isScalar, isBool } = signature.leaf;
    if (isScalar) return `number${isBool && isArgument ? " | boolean" : ""}`;
    // A result's memory is not shared. Before TypeScript 5.7, the class took no parameter to say so.
    return isArgument ? arrays.join(" | ") : `${arrays[0]} & { readonly buffer: ArrayBuffer }`;
  }
  if (!("children" in signature)) return "value" in signature ? literal(signature.value) : "undefined";
  const { kind, children } = signature;
  const types = children.map(([, child]) => typeOf(child, isArgument));
  const union = (all: string[]): string => [...new Set(all)].join(" | ") || "never";
  const modifier = isArgument ? "readonly " : "";
  if (kind === "map")
    return `${isArgument ? "Readonly" : ""}Map<${union(children.map(([name]) => (name === null ? "null" : typeof name)))}, ${union(types)}>`;
  if (kind !== "array")
    return `{ ${children.map(([name], i) => `${modifier}${literal(name)}: ${types[i]}; `).join("")}}`;
  const isList = new Set(types).size === 1 && (isArgument || types.length > LONGEST_TUPLE);
  return isList ? `${modifier}(${types[0]})[]` : `${modifier}[${types.join(", ")}]`;
}

export function declarationsOf(args: Signature, result: Signature): string {
  const parameters = "children" in args ? args.children.map(([i, child]) => `arg${i}: ${typeOf(child, true)}`) : [];
  return `/**
 * Gives the function at once. Tensors are flat typed arrays in row-major order, and scalars are numbers.
 * @param source The bytes of the .wasm file, or a \`WebAssembly.Module\` of it, which is not compiled again.
 */
export declare function instantiate(
  source: ArrayBuffer | ArrayBufferView | object,
): (${parameters.join(", ")}) => ${typeOf(result, false)};
`;
}
