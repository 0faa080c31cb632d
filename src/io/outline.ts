/** A tree as JSON that names its tensors. This is a stored format: docs/files.md defines it. */

import { Constant } from "../core/constant.js";
import { isPlainObject } from "../core/key.js";
import { show } from "../core/show.js";
import { Tensor } from "../core/tensor.js";
import { flattenLeaves, isLeaf, leafToTensor, registeredClasses, withinDepth } from "../core/tree.js";
import { METADATA } from "./safetensors-header.js";

type Outline = null | boolean | string | number | Outline[] | { [tag: string]: Outline };

/** The name of the one field of a `tree.constant`, by which it loads without a model. */
const CONSTANT = "cotangent.constant";

const SPECIAL_NUMBERS = ["NaN", "Infinity", "-Infinity", "-0"];

const openerOf = (value: unknown): ReturnType<typeof registeredClasses.get> =>
  typeof value === "object" && value !== null ? registeredClasses.get(Object.getPrototypeOf(value)) : undefined;

function describeConstant(value: unknown, path: string): Outline {
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number")
    return Object.is(value, -0) ? { number: "-0" } : Number.isFinite(value) ? value : { number: `${value}` };
  if (typeof value === "bigint") return { bigint: `${value}` };
  if (value === undefined) return { undefined: null };
  throw new TypeError(`save: ${path} is ${show(value)}, which cannot be stored; leave it out, or store a name for it`);
}

/** The outline of a tree as JSON, and its tensors by their paths, such as `params.layers.0.w`. */
export function describe(tree: unknown): [outline: string, tensors: Map<string, Tensor>] {
  const [, structure] = flattenLeaves("save", "tree", tree);
  const tensors = new Map<string, Tensor>();
  const visit = (value: unknown, path: readonly unknown[]): Outline => {
    const where = (): string => ["tree", ...path].map(String).join(".");
    if (typeof value !== "object" || value === null) return describeConstant(value, where());
    if (isLeaf(value)) {
      const wanted = path.join(".").replace(/\p{Surrogate}/gu, "\ufffd") || "tensor";
      let key = wanted;
      for (let copy = 2; tensors.has(key) || key === METADATA; copy++) key = `${wanted}#${copy}`;
      const tensor = leafToTensor("save", value);
      tensors.set(key, tensor);
      return { [tensor.type.weak ? "weak" : "tensor"]: key };
    }
    const pairs = (entries: Iterable<readonly [unknown, unknown]>): Outline =>
      Array.from(entries, ([key, child]) => [
        describeConstant(key, `a key of ${where()}`),
        visit(child, [...path, key]),
      ]);
    if (Array.isArray(value)) return Array.from(value, (child, i) => visit(child, [...path, i]));
    if (value instanceof Constant) return { instance: [[CONSTANT, visit(value.value, path)]] };
    const opener = openerOf(value);
    if (!opener) return value instanceof Map ? { map: pairs(value) } : { object: pairs(Object.entries(value)) };
    const [children, names] = opener(value);
    return { instance: pairs(children.map((child, i) => [names?.[i] ?? i, child])) };
  };
  return [withinDepth("save", structure, () => JSON.stringify(visit(tree, []))), tensors];
}

/** @param like A tree with an instance wherever the outline has one. */
export function rebuild(name: string, outline: unknown, tensors: ReadonlyMap<string, Tensor>, like: unknown): unknown {
  const unused = new Map(tensors);
  const damaged = (cause: string): Error =>
    new TypeError(`${name}: the file is inconsistent: ${cause}; decodeSafetensors can still read its tensors`);

  const instanceOf = (pairs: readonly unknown[][], model: unknown, path: string): unknown => {
    const [children, names, extra, build] = openerOf(model)?.(model as object) ?? [];
    if (!children || !build)
      throw new TypeError(
        `${name}: ${path} was an instance of a class, which a file cannot hold; give load(path, { like }) a tree with an instance of that registered class there`,
      );
    const [stored, keys] = [new Map(pairs as [unknown, unknown][]), names ?? children.map((_, i) => i)];
    if (stored.size !== keys.length || !keys.every((key) => stored.has(key)))
      throw new TypeError(
        `${name}: ${path} was saved with the fields ${[...stored.keys()].join(", ")}, but ${show(model)} in like has ${keys.join(", ")}`,
      );
    return build(
      keys.map((key, i) => visit(stored.get(key), children[i], `${path}.${key}`)),
      extra,
    );
  };

  const visit = (node: unknown, model: unknown, path: string): unknown => {
    const child = (key: unknown, value: unknown): unknown =>
      visit(value, model instanceof Map ? model.get(key) : Object(model)[key as string], `${path}.${key}`);
    if (Array.isArray(node)) return node.map((value, i) => child(i, value));
    if (!isPlainObject(node)) return node;
    const [[tag, body] = [], ...others] = Object.entries(node);
    if (others.length > 0) throw damaged(`${path} has several tags`);
    if (tag === "tensor" || tag === "weak") {
      const tensor = unused.get(body as string);
      if (!tensor) throw damaged(`${path} names the tensor ${show(body)}, which is missing`);
      unused.delete(body as string);
      if (tag === "tensor") return tensor;
      if (tensor.dtype === "float64") return new Tensor(tensor.type.with("float64", true), tensor.storage);
    }
    if (tag === "number" && SPECIAL_NUMBERS.includes(body as string)) return Number(body);
    if (tag === "bigint" && typeof body === "string" && /^-?\d+$/.test(body)) return BigInt(body);
    if (tag === "undefined") return undefined;
    if (Array.isArray(body) && body.every((pair) => Array.isArray(pair) && pair.length === 2)) {
      if (tag === "instance" && body.length === 1 && body[0][0] === CONSTANT)
        return new Constant(visit(body[0][1], (model as Constant | undefined)?.value, path));
      if (tag === "instance") return instanceOf(body, model, path);
      const entries = body.map(([stored, value]): [unknown, unknown] => {
        const key = visit(stored, undefined, path);
        return [key, child(key, value)];
      });
      if (tag === "map") return new Map(entries);
      if (tag === "object") return Object.fromEntries(entries);
    }
    throw damaged(`${path} has the tag ${show(tag)} with ${show(body)}`);
  };

  const tree = visit(outline, like, "tree");
  for (const key of unused.keys()) throw damaged(`the tensor ${show(key)} has no place in the tree`);
  return tree;
}
