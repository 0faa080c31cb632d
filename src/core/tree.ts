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

/** A structure is a list of these, each container before its children. So no walk recurses, and a tree may be of any depth. */
export interface Node {
  /** Null for a leaf or a constant. */
  readonly container: Container | null;
  readonly childCount: number;
  readonly isLeaf: boolean;
  readonly constant: unknown;
  /** The position of its container, or -1, and its index among that one's children. */
  readonly parent: number;
  readonly index: number;
}

/** Looking for cycles takes time in the square of the depth, and a class may open into new instances without end. */
const MAX_DEPTH = 20_000;
/** What fits on any engine's stack. */
const SAFE_DEPTH = 500;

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
      {
        key: identityKey(prototype) + key,
        label: extra === undefined ? show(value) : `${show(value)} holding ${show(extra)}`,
        names,
        rebuild: (parts) => rebuild(parts, original()),
      },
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

/** The containers that lead to a node, outermost first, each with the index that is taken in it. */
function routeTo(nodes: readonly Node[], end: Pick<Node, "parent" | "index">): [Container, number][] {
  const route: [Container, number][] = [];
  for (let node = end; node.parent >= 0; node = nodes[node.parent])
    route.push([nodes[node.parent].container as Container, node.index]);
  return route.reverse();
}

const pathTo = (nodes: readonly Node[], end: Pick<Node, "parent" | "index">, root: string): string =>
  routeTo(nodes, end).reduce((path, [container, index]) => path + step(container, index), root);

const nameKey = (name: unknown): string =>
  typeof name === "string"
    ? `${name.length}:${name}`
    : typeof name === "object" && name
      ? `${identityKey(name)},`
      : `=${keyOf(name)},`;

/**
 * The containers and constants of a tree, without its leaves.
 * @group Trees
 */
export class TreeStructure {
  /** @internal */
  constructor(
    /** @internal */ readonly nodes: readonly Node[],
    /** The number of leaves. */
    readonly leafCount: number,
    /** How many containers lie inside one another. @internal */ readonly depth: number,
  ) {}

  /** Equal for equal structures. @internal */
  get key(): string {
    let key = "";
    for (const { container, childCount, isLeaf, constant } of this.nodes) {
      if (!container) key += isLeaf ? "*" : `${keyOf(constant)},`;
      else {
        key += `${container.key}(${childCount})`;
        if (container.names) for (const name of container.names) key += nameKey(name);
      }
    }
    return key;
  }

  /** @internal */
  build(leaves: readonly unknown[]): unknown {
    const { nodes } = this;
    const unfinished: unknown[][] = [];
    for (let i = 0, next = 0; ; i++) {
      let node = nodes[i];
      if (node.childCount > 0) {
        unfinished.push([]);
        continue;
      }
      let value = node.container ? node.container.rebuild([]) : node.isLeaf ? leaves[next++] : node.constant;
      while (node.parent >= 0 && unfinished[unfinished.length - 1].push(value) === nodes[node.parent].childCount) {
        node = nodes[node.parent];
        value = (node.container as Container).rebuild(unfinished.pop() as unknown[]);
      }
      if (node.parent < 0) return value;
    }
  }

  /** The path of each leaf, such as `root.layers[1].w`. @internal */
  paths(root: string): string[] {
    const paths: string[] = [];
    for (const { parent, index } of this.nodes)
      paths.push(parent < 0 ? root : paths[parent] + step(this.nodes[parent].container as Container, index));
    return paths.filter((_, i) => this.nodes[i].isLeaf);
  }

  /** The keys that lead to each leaf, one leaf at a time. @internal */
  *keyPaths(): Generator<unknown[]> {
    for (const node of this.nodes)
      if (node.isLeaf) yield routeTo(this.nodes, node).map(([{ names }, index]) => (names ? names[index] : index));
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
    /** By the position of a container: what stands for each of its children. */
    const counterparts: (readonly unknown[])[] = [];
    for (const [at, node] of this.nodes.entries()) {
      const { container, childCount, constant } = node;
      const value = node.parent < 0 ? other : counterparts[node.parent][node.index];
      const refuse = (cause: string): Error => new TypeError(`${name}: ${pathTo(this.nodes, node, root)} is ${cause}`);
      if (node.isLeaf) found.push(value);
      else if (container)
        counterparts[at] = spreads(value)
          ? Array(childCount).fill(value)
          : childrenLike(container, childCount, value, refuse);
      else if (
        sameConstants
          ? value !== constant
          : (typeof value !== "function" && Object(value) === value) || (typeof value === "number" && !spreads(value))
      )
        throw refuse(
          `${show(value)}, but its counterpart is the constant ${show(constant)}; only tensors and numbers can vary, so make a flag with tensor(true)`,
        );
    }
    return found;
  }
}

/** The children of `value`, which must be like `container`, in the order of that. */
function childrenLike(
  container: Container,
  count: number,
  value: unknown,
  refuse: (cause: string) => Error,
): readonly unknown[] {
  const [theirs, values] = (typeof value === "object" && value !== null && open(value)) || [null, []];
  const positions = theirs?.names && new Map(theirs.names.map((field, i) => [field, i]));
  const { key, names } = container;
  if (theirs?.key === key && values.length === count && (names?.every((field) => positions?.has(field)) ?? true))
    return names?.map((field) => values[positions?.get(field) as number]) ?? values;
  const describe = (kind: Container, length: number): string =>
    length === 0 && kind.key.startsWith("@")
      ? kind.label
      : `${kind.label} ${kind.names ? `with ${kind.names.map(show).join(", ") || "nothing"}` : `of ${length}`}`;
  throw refuse(
    `${theirs ? describe(theirs, values.length) : show(value)}, but should be ${describe(container, count)}; the trees must have one structure`,
  );
}

/** A container whose children are being visited. */
interface Visit {
  readonly value: object;
  readonly children: readonly unknown[];
  readonly position: number;
  next: number;
}

/** @param root What to call the tree in an error. */
export function flattenLeaves(name: string, root: string, tree: unknown): [Leaf[], TreeStructure] {
  const leaves: Leaf[] = [];
  const nodes: Node[] = [];
  const visits: Visit[] = [];
  let depth = 0;
  for (let value = tree, parent = -1, index = 0; ; ) {
    if (isLeaf(value)) {
      leaves.push(value);
      nodes.push({ container: null, childCount: 0, isLeaf: true, constant: undefined, parent, index });
    } else if (typeof value !== "object" || value === null)
      nodes.push({ container: null, childCount: 0, isLeaf: false, constant: value, parent, index });
    else {
      const isCycle = isAmong(visits, value);
      const opened = isCycle ? null : open(value);
      if (!opened) {
        const cause = isCycle
          ? "contains itself; a tree cannot have a cycle"
          : `is ${show(value)}, which is not a tree; use arrays, plain objects and Maps, or tree.register its class`;
        throw new TypeError(`${name}: ${pathTo(nodes, { parent, index }, root)} ${cause}`);
      }
      const [container, children] = opened;
      depth = Math.max(depth, visits.push({ value, children, position: nodes.length, next: 0 }));
      if (depth > MAX_DEPTH)
        throw new RangeError(
          `${name}: ${root} is nested past the limit of ${MAX_DEPTH} levels; keep a long list in an array`,
        );
      nodes.push({ container, childCount: children.length, isLeaf: false, constant: undefined, parent, index });
    }
    let visit = visits[visits.length - 1];
    for (; visit && visit.next === visit.children.length; visit = visits[visits.length - 1]) visits.pop();
    if (!visit) return [leaves, new TreeStructure(nodes, leaves.length, depth)];
    parent = visit.position;
    index = visit.next++;
    value = visit.children[index];
  }
}

function isAmong(visits: readonly Visit[], value: object): boolean {
  for (let i = 0; i < visits.length; i++) if (visits[i].value === value) return true;
  return false;
}

/** For work on a tree that recurses, in a library or in the engine: turns a stack overflow into an error that says why. */
export function withinDepth<T>(name: string, structure: TreeStructure, run: () => T): T {
  const { depth } = structure;
  try {
    return run();
  } catch (cause) {
    if (depth <= SAFE_DEPTH || !/call stack|recursion/.test(`${cause}`)) throw cause;
    throw new RangeError(
      `${name}: the tree is ${depth} levels deep, past the limit of ${SAFE_DEPTH} that this function can count on; keep a long list in an array`,
      { cause },
    );
  }
}

export function leafToTensor(name: string, leaf: Leaf): Tensor {
  if (leaf instanceof Tensor) return leaf;
  const tensor = fromValues(name, leaf);
  if (typeof leaf !== "number") tensor.type.isOfTypedArray = true;
  return tensor;
}

export function flattenTensors(name: string, root: string, tree: unknown): [Tensor[], TreeStructure] {
  const [leaves, structure] = flattenLeaves(name, root, tree);
  return [leaves.map((leaf) => leafToTensor(name, leaf)), structure];
}
