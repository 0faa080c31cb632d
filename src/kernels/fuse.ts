/**
 * Groups the nodes of a lazy graph into kernels, in time linear in their number.
 *
 * Every group has a level, and every edge between two groups goes to a higher level, so groups never form a cycle.
 * Nodes are first placed as late as possible, which fuses each into its first consumers and stores it for later ones.
 * A group is then moved up into the group that feeds it, if nothing else holds it back.
 */

import { collapse, commonRefinement, denseLayout, type Shape } from "./layout.js";
import { isWhole, type Node } from "./lazy.js";

/** Bounds a kernel's parameters, variables and depth of recursion. */
const MAX_KERNEL_COST = 480;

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
}

function edgesInto(to: Node): Edge[] {
  const { content } = to;
  const inKernel = content.kind === "map" || content.kind === "reduce";
  const edges = to.after.map((from) => ({ from, to, fusible: false }));
  for (const [i, operand] of to.operands.entries()) {
    const from = operand.node;
    if (from.operands.length + from.after.length === 0) continue;
    const gathered = i === 0 && content.kind === "map" && content.gathers;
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

  constructor(roots: readonly Node[]) {
    for (const root of roots) this.consumers.set(root, []);
    // Iterating a Map also visits the keys added on the way.
    for (const to of this.consumers.keys()) {
      const edges = edgesInto(to);
      this.producers.set(to, edges);
      for (const edge of edges) {
        const list = this.consumers.get(edge.from);
        if (list) list.push(edge);
        else this.consumers.set(edge.from, [edge]);
      }
    }
    for (const node of [...this.consumers.keys()].sort((a, b) => b.id - a.id)) this.placeLate(node);
    for (const group of this.allGroups().sort((a, b) => a.level - b.level)) this.moveUp(group);
    for (const group of this.allGroups()) group.nodes.sort((a, b) => a.id - b.id);
  }

  groupOf(node: Node): Group {
    return this.groups.get(node) as Group;
  }

  isReadOutside(node: Node): boolean {
    return (this.consumers.get(node) as Edge[]).some(({ to }) => this.groupOf(to) !== this.groupOf(node));
  }

  dependencies(group: Group): Group[] {
    return [...new Set(this.edgesFromOutside(group).map(({ from }) => this.groupOf(from)))];
  }

  /** As near to the order of the source program as dependencies allow, which keeps lifetimes as the user wrote them. */
  ordered(): Group[] {
    const last = ({ nodes }: Group): number => nodes[nodes.length - 1].id;
    const latestFirst = (groups: Group[]): Group[] => groups.sort((a, b) => last(b) - last(a));
    const pending = latestFirst(this.allGroups());
    const placed = new Set<Group>();
    while (pending.length > 0) {
      const group = pending[pending.length - 1];
      const missing = placed.has(group) ? [] : this.dependencies(group).filter((other) => !placed.has(other));
      if (missing.length === 0) placed.add(pending.pop() as Group);
      for (const other of latestFirst(missing)) pending.push(other);
    }
    return [...placed];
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
