/**
 * Groups the nodes of a lazy graph into kernels, in time linear in their number.
 *
 * Every group has a level, and every edge between two groups goes to a higher level, so groups never form a cycle.
 * Nodes are first placed as late as possible, which fuses each into its first consumers and stores it for later ones.
 * A group is then moved up into the group that feeds it, if nothing else holds it back.
 */

import { orderClaims } from "./claims.js";
import { collapse, commonRefinement, denseLayout, type Shape, sameShape } from "./layout.js";
import { isWhole, type Node } from "./lazy.js";

/** Bounds a kernel's parameters, variables and depth of recursion. */
const MAX_KERNEL_COST = 480;

/** More pieces would leave no room in a kernel for what computes them. */
const MOST_SIBLINGS = 17;

/** What decides whether nodes can share a loop nest. */
interface Domain {
  readonly shape: Shape;
  /** Names the reduced axes, whatever way the shape is split. */
  readonly reduction: string | null;
  readonly cost: number;
}

export interface Group {
  /** In topological order. */
  nodes: Node[];
  /** Null for a node that is not part of a kernel. */
  domain: Domain | null;
  level: number;
}

interface Edge {
  readonly from: Node;
  readonly to: Node;
  readonly fusible: boolean;
  /** It carries no values. */
  readonly onlyOrders?: boolean;
}

function reachableFrom(roots: readonly Node[]): Node[] {
  // Iterating a Set also visits what is added on the way.
  const found = new Set(roots);
  for (const { operands, after } of found) {
    for (const { node } of operands) found.add(node);
    for (const node of after) found.add(node);
  }
  return [...found].sort((a, b) => a.id - b.id);
}

/** Keeps the order of `items` as far as what they wait for allows. */
function topological<T>(items: readonly T[], awaited: (item: T) => readonly T[]): T[] {
  const pending = items.toReversed();
  const placed = new Set<T>();
  while (pending.length > 0) {
    const item = pending[pending.length - 1];
    const height = pending.length;
    if (!placed.has(item)) for (const other of awaited(item).toReversed()) if (!placed.has(other)) pending.push(other);
    if (pending.length === height) placed.add(pending.pop() as T);
  }
  return [...placed];
}

function edgesInto(to: Node): Edge[] {
  const { content } = to;
  const inKernel = content.kind === "map" || content.kind === "reduce";
  const edges = to.after.map((from) => ({ from, to, fusible: false }));
  for (const [i, operand] of to.operands.entries()) {
    const from = operand.node;
    if (from.operands.length + from.after.length === 0) continue;
    const gathered = i === 0 && content.kind === "map" && (content.gathers || content.limits !== undefined);
    edges.push({ from, to, fusible: inKernel && !gathered && from.content.kind === "map" && isWhole(operand) });
  }
  return edges;
}

function domainOf({ content, operands }: Node): Domain | null {
  if (content.kind !== "map" && content.kind !== "reduce") return null;
  const { shape } = operands[0];
  if (content.kind === "map") return { shape, reduction: null, cost: content.cost + 1 };
  const reduction = JSON.stringify(collapse(shape, [content.written.strides, denseLayout(shape).strides]));
  return { shape, reduction, cost: 4 };
}

function commonDomain(groups: readonly Group[]): Domain | null {
  let common = groups[0].domain;
  for (const { domain } of groups.slice(1)) {
    if (!common || !domain) return null;
    const shape = commonRefinement(common.shape, domain.shape);
    const reduction: string | null = common.reduction ?? domain.reduction;
    const cost: number = common.cost + domain.cost;
    if (!shape || cost > MAX_KERNEL_COST || (domain.reduction ?? reduction) !== reduction) return null;
    common = { shape, reduction, cost };
  }
  return common;
}

export class Fusion {
  private readonly groups = new Map<Node, Group>();
  private readonly producers = new Map<Node, Edge[]>();
  private readonly consumers = new Map<Node, Edge[]>();

  /** @param ownsInputs Whether the inputs may be updated in place. */
  constructor(roots: readonly Node[], ownsInputs: boolean) {
    const earlier = orderClaims(reachableFrom(roots), ownsInputs);
    for (const root of roots) this.consumers.set(root, []);
    for (const to of this.consumers.keys()) {
      const edges = edgesInto(to);
      for (const from of earlier.get(to) ?? []) edges.push({ from, to, fusible: false, onlyOrders: true });
      this.producers.set(to, edges);
      for (const edge of edges) {
        const list = this.consumers.get(edge.from);
        if (list) list.push(edge);
        else this.consumers.set(edge.from, [edge]);
      }
    }
    let nodes = [...this.consumers.keys()].sort((a, b) => a.id - b.id);
    if (earlier.size > 0)
      nodes = topological(nodes, (to) => (this.producers.get(to) as Edge[]).map(({ from }) => from));
    for (const node of nodes.toReversed()) this.placeLate(node);
    for (const group of this.allGroups().sort((a, b) => a.level - b.level)) this.moveUp(group);
    for (const group of this.allGroups()) group.nodes = [];
    for (const node of nodes) this.groupOf(node).nodes.push(node);
  }

  groupOf(node: Node): Group {
    return this.groups.get(node) as Group;
  }

  isReadOutside(node: Node): boolean {
    return (this.consumers.get(node) as Edge[]).some(
      ({ to, onlyOrders }) => !onlyOrders && this.groupOf(to) !== this.groupOf(node),
    );
  }

  dependencies(group: Group): Group[] {
    return [...new Set(this.edgesFromOutside(group).map(({ from }) => this.groupOf(from)))];
  }

  /** As near to the order of the source program as dependencies allow, which keeps lifetimes as the user wrote them. */
  ordered(): Group[] {
    const last = ({ nodes }: Group): number => nodes[nodes.length - 1].id;
    const earliestFirst = (groups: Group[]): Group[] => groups.sort((a, b) => last(a) - last(b));
    return topological(earliestFirst(this.allGroups()), (group) => earliestFirst(this.dependencies(group)));
  }

  private allGroups(): Group[] {
    return [...new Set(this.groups.values())];
  }

  private edgesFromOutside(group: Group): Edge[] {
    return group.nodes
      .flatMap((node) => this.producers.get(node) as Edge[])
      .filter(({ from }) => this.groupOf(from) !== group);
  }

  private placeLate(node: Node): void {
    const edges = this.consumers.get(node) as Edge[];
    const level = edges.reduce(
      (least, { to, fusible }) => Math.min(least, this.groupOf(to).level - (fusible ? 0 : 1)),
      0,
    );
    const group: Group = { nodes: [node], domain: domainOf(node), level };
    this.groups.set(node, group);
    const partners = edges.map(({ to }) => this.groupOf(to)).filter((other) => other.level === level);
    if (partners.length > 0 && !this.merge([...new Set(partners), group])) group.level--;
    if (edges.length === 1) this.joinSibling(node, edges[0].to);
  }

  /** Pieces of one shape that fill one array, such as the columns of a stack, share a kernel and so the work that leads to them. */
  private joinSibling(piece: Node, whole: Node): void {
    if (whole.slot !== piece.slot || piece.content.kind !== "map" || whole.after.length > MOST_SIBLINGS) return;
    const group = this.groupOf(piece);
    for (const sibling of whole.after) {
      const other = sibling.content.kind === "map" && sibling.after.length > 0 ? this.groups.get(sibling) : undefined;
      const isAlike =
        other &&
        other !== group &&
        other.level === group.level &&
        sameShape(sibling.operands[0].shape, piece.operands[0].shape);
      if (isAlike && this.merge([other, group])) return;
    }
  }

  private moveUp(group: Group): void {
    if (!group.domain) return;
    const edges = this.edgesFromOutside(group);
    const level = edges.reduce(
      (most, { from, fusible }) => Math.max(most, this.groupOf(from).level + (fusible ? 0 : 1)),
      -Infinity,
    );
    const partners = edges.map(({ from }) => this.groupOf(from)).filter((other) => other.level === level);
    if (partners.length > 0) this.merge([...new Set(partners), group]);
  }

  /** Moves all nodes into the first group, if they can share a kernel. */
  private merge(groups: readonly Group[]): boolean {
    const domain = commonDomain(groups);
    if (!domain) return false;
    const [kept, ...others] = groups;
    kept.domain = domain;
    for (const node of others.flatMap(({ nodes }) => nodes)) {
      kept.nodes.push(node);
      this.groups.set(node, kept);
    }
    return true;
  }
}
