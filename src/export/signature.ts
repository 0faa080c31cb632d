/** The arguments and the result of an exported function, as data that its module interprets. */

import { show } from "../core/show.js";
import type { TreeStructure } from "../core/tree.js";

export interface LeafSignature {
  /** The classes of typed array that it may be. Memory holds the first. */
  readonly arrays: readonly string[];
  readonly length: number;
  readonly address: number;
  /** Its dtype and shape, for errors. */
  readonly type: string;
  readonly isScalar: boolean;
  readonly isBool: boolean;
  /** For a number that must be whole, the least and the greatest. */
  readonly range?: readonly [number, number];
}

type Constant = string | number | boolean | null;

/** Names are in pairs, not keys, so that none means anything to JavaScript. A constant with no value is `undefined`. */
export type Signature =
  | { readonly leaf: LeafSignature }
  | { readonly kind: "array" | "object" | "instance" | "map"; readonly children: [name: Constant, Signature][] }
  | { readonly value?: Constant };

/** The module walks trees by recursion. */
const MAX_DEPTH = 500;

const isConstant = (value: unknown): value is Constant =>
  value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);

export function signatureOf(root: string, structure: TreeStructure, leaves: readonly LeafSignature[]): Signature {
  if (structure.depth > MAX_DEPTH)
    throw new RangeError(
      `exportModule: ${root} is nested past the limit of ${MAX_DEPTH} levels; keep a long list in an array`,
    );
  const refuse = (what: string): never => {
    throw new TypeError(
      `exportModule: ${root} holds ${what}, which a module cannot take or give; use tensors, numbers, strings, booleans and null, and let the function capture the rest`,
    );
  };
  const signatures: Signature[] = [];
  let next = 0;
  for (const { container, childCount, isLeaf, constant, parent, index } of structure.nodes) {
    let signature: Signature;
    if (isLeaf) signature = { leaf: leaves[next++] };
    else if (!container)
      signature = constant === undefined ? {} : { value: isConstant(constant) ? constant : refuse(show(constant)) };
    else {
      const { key, names, label } = container;
      if (key.startsWith("@") && childCount === 0) refuse(label);
      signature = {
        kind: !names ? "array" : key === "Map" ? "map" : key === "{" ? "object" : "instance",
        children: [],
      };
    }
    const [around, names] = [signatures[parent], structure.nodes[parent]?.container?.names];
    const name = names ? names[index] : index;
    if (around && "children" in around)
      around.children.push([isConstant(name) ? name : refuse(`the key ${show(name)}`), signature]);
    signatures.push(signature);
  }
  return signatures[0];
}

/** JSON that stays text in any script, in a page too. */
export const literal = (value: unknown): string =>
  JSON.stringify(value).replace(/[^ -~]|[<>]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
