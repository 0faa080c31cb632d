/** Trees: the nested containers of tensors that transforms take and give. */

import { fromValues, isTypedArray, type TypedArray } from "./create.js";
import { identityKey, isPlainObject, keyOf, pinned } from "./key.js";
import { show } from "./show.js";
import { Tensor } from "./tensor.js";

/**
 * What a tree holds. Numbers and typed arrays count as tensors.
 * @group Trees
 */
export type Leaf = Tensor | number | TypedArray;

interface Container {
  /** Equal for containers that rebuild alike from the same children. */
  readonly key: string;
  readonly label: string;
  /** The names of the children; null for an array. */
  readonly names: readonly unknown[] | null;
  rebuild(children: unknown[]): unknown;
}

type Node =
  | { readonly kind: "leaf" }
  | { readonly kind: "constant"; readonly value: unknown }
  | { readonly kind: "container"; readonly container: Container; readonly children: readonly Node[] };

const LEAF: Node = { kind: "leaf" };
const ARRAY: Container = { key: "[", label: "an array", names: null, rebuild: (children) => children };

export type ClassOpener = (
  instance: object,
) => [
  children: readonly unknown[],
  names: readonly string[] | null,
  extra: unknown,
  rebuild: (children: unknown[], extra: unknown) => unknown,
];
export const registeredClasses = new WeakMap<object, ClassOpener>();

export function withFields(prototype: object | null, names: readonly string[], values: readonly unknown[]): object {
  const result = prototype === Object.prototype ? {} : Object.create(prototype);
  for (let i = 0; i < names.length; i++) {
    // Assigning would run setters, and would take "__proto__" for the prototype.
    if (prototype === Object.prototype && names[i] !== "__proto__") result[names[i]] = values[i];
    else
      Object.defineProperty(result, names[i], {
        value: values[i],
        enumerable: true,
        writable: true,
        configurable: true,
      });
  }
  return result;
}

function open(value: object): [Container, readonly unknown[]] | null {
  if (Array.isArray(value)) return [ARRAY, value];
  const prototype = Object.getPrototypeOf(value);
  const opener = prototype && registeredClasses.get(prototype);
  if (opener) {
    const [children, names, extra, rebuild] = opener(value);
    const key = keyOf(extra);
    const original = pinned(extra, key);
    return [
      { key: identityKey(prototype) + key, label: show(value), names, rebuild: (parts) => rebuild(parts, original()) },
      children,
    ];
  }
  if (value instanceof Map) {
    const names = [...value.keys()];
    return [
      {
        key: "Map",
        label: "a Map",
        names,
        rebuild: (children) => new Map(names.map((name, i) => [name, children[i]])),
      },
      [...value.values()],
    ];
  }
  if (!isPlainObject(value)) return null;
  const names = Object.keys(value);
  return [
    {
      key: "{",
      label: "an object",
      names,
      rebuild: (children) => withFields(prototype && Object.prototype, names, children),
    },
    Object.values(value),
  ];
}

export const isLeaf = (value: unknown): value is Leaf =>
  value instanceof Tensor || typeof value === "number" || isTypedArray(value);

function step({ names, key }: Container, index: number): string {
  if (!names) return `[${index}]`;
  const name = names[index];
  if (key === "Map") return `.get(${show(name)})`;
  return /^[A-Za-z_$][\w$]*$/.test(name as string) ? `.${name}` : `[${JSON.stringify(name)}]`;
}

/**
 * The containers and constants of a tree, without its leaves.
 * @group Trees
 */
export class TreeStructure {
  /** @internal */
  constructor(
    private readonly root: Node,
    /** The number of leaves. */
    readonly leafCount: number,
  ) {}

  /** Equal for equal structures. @internal */
  get key(): string {
    const visit = (node: Node): string => {
      if (node.kind !== "container") return node.kind === "leaf" ? "*" : keyOf(node.value);
      const { key, names } = node.container;
      let text = `${key}(`;
      for (let i = 0; i < node.children.length; i++) {
        const name = names?.[i];
        if (names)
          text +=
            typeof name === "string"
              ? `${name.length}:${name}`
              : typeof name === "object" && name
                ? identityKey(name)
                : `=${keyOf(name)}`;
        text += `${visit(node.children[i])},`;
      }
      return `${text})`;
    };
    return visit(this.root);
  }

  /** @internal */
  build(leaves: readonly unknown[]): unknown {
    let next = 0;
    const visit = (node: Node): unknown =>
      node.kind === "leaf"
        ? leaves[next++]
        : node.kind === "constant"
          ? node.value
          : node.container.rebuild(node.children.map(visit));
    return visit(this.root);
  }

  /** The path of each leaf, such as `root.layers[1].w`. @internal */
  paths(root: string): string[] {
    const visit = (node: Node, path: string): string[] => {
      if (node.kind !== "container") return node.kind === "leaf" ? [path] : [];
      return node.children.flatMap((child, i) => visit(child, path + step(node.container, i)));
    };
    return visit(this.root, root);
  }

  /**
   * What `other` holds in place of each leaf. Fields may come in any order.
   * @param spreads Whether a value of `other` may stand for a whole subtree.
   * @param sameConstants Whether `other` must also repeat the constants.
   * @internal
   */
  match(
    name: string,
    root: string,
    other: unknown,
    spreads: (value: unknown) => boolean = () => false,
    sameConstants = false,
  ): unknown[] {
    const found: unknown[] = [];
    const visit = (node: Node, value: unknown, path: () => string): void => {
      if (node.kind !== "container") {
        if (node.kind === "leaf") found.push(value);
        else if (
          sameConstants
            ? value !== node.value
            : (typeof value !== "function" && Object(value) === value) || (typeof value === "number" && !spreads(value))
        )
          throw new TypeError(
            `${name}: ${path()} is ${show(value)}, but its counterpart is the constant ${show(node.value)}; only tensors and numbers can vary, so make a flag with tensor(true)`,
          );
        return;
      }
      const { container, children } = node;
      if (spreads(value)) {
        for (const child of children) visit(child, value, path);
        return;
      }
      const [theirs, values] = (typeof value === "object" && value !== null && open(value)) || [null, []];
      const positions = theirs?.names && new Map(theirs.names.map((field, i) => [field, i]));
      const isAlike =
        theirs?.key === container.key &&
        values.length === children.length &&
        (container.names?.every((field) => positions?.has(field)) ?? true);
      if (!isAlike) {
        const describe = (kind: Container, length: number): string =>
          `${kind.label} ${kind.names ? `with ${kind.names.map(show).join(", ") || "nothing"}` : `of ${length}`}`;
        throw new TypeError(
          `${name}: ${path()} is ${theirs ? describe(theirs, values.length) : show(value)}, but should be ${describe(container, children.length)}; the trees must have one structure`,
        );
      }
      for (const [i, child] of children.entries())
        visit(child, values[positions?.get(container.names?.[i]) ?? i], () => path() + step(container, i));
    };
    visit(this.root, other, () => root);
    return found;
  }
}

/** @param root What to call the tree in an error. */
export function flattenLeaves(name: string, root: string, tree: unknown): [Leaf[], TreeStructure] {
  const leaves: Leaf[] = [];
  const ancestors: object[] = [];
  const containers: Container[] = [];
  const indices: number[] = [];
  const path = (): string => root + containers.map((container, depth) => step(container, indices[depth])).join("");
  const visit = (value: unknown): Node => {
    if (isLeaf(value)) {
      leaves.push(value);
      return LEAF;
    }
    if (typeof value !== "object" || value === null) return { kind: "constant", value };
    if (ancestors.includes(value))
      throw new TypeError(`${name}: ${path()} contains itself; a tree cannot have a cycle`);
    const opened = open(value);
    if (!opened)
      throw new TypeError(
        `${name}: ${path()} is ${show(value)}, which is not a tree; use arrays, plain objects and Maps, or tree.register its class`,
      );
    const [container, values] = opened;
    const depth = ancestors.push(value) - 1;
    containers.push(container);
    const children: Node[] = [];
    for (indices[depth] = 0; indices[depth] < values.length; indices[depth]++)
      children.push(visit(values[indices[depth]]));
    ancestors.pop();
    containers.pop();
    return { kind: "container", container, children };
  };
  const node = visit(tree);
  return [leaves, new TreeStructure(node, leaves.length)];
}

export function leafToTensor(name: string, leaf: Leaf): Tensor {
  return leaf instanceof Tensor ? leaf : fromValues(name, leaf);
}

export function flattenTensors(name: string, root: string, tree: unknown): [Tensor[], TreeStructure] {
  const [leaves, structure] = flattenLeaves(name, root, tree);
  return [leaves.map((leaf) => leafToTensor(name, leaf)), structure];
}
