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

/** A node, with all that fusion knows of it. */
interface Vertex {
  readonly node: Node;
  readonly producers: Edge[];
  readonly consumers: Edge[];
  group: Cluster;
}

interface Cluster extends Group {
  members: Vertex[];
}

interface Edge {
  readonly from: Vertex;
  readonly to: Vertex;
  /** "orders" carries no values. */
  readonly kind: "fusible" | "stored" | "orders";
}

const gapOf = ({ kind }: Edge): number => (kind === "fusible" ? 0 : 1);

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

/** The graph that leads to `roots`, in which each claim also waits for the nodes that `earlier` gives. */
function verticesOf(roots: readonly Node[], earlier?: ReadonlyMap<Node, readonly Node[]>): Map<Node, Vertex> {
  const vertices = new Map<Node, Vertex>();
  const vertexOf = (node: Node): Vertex => {
    const known = vertices.get(node);
    if (known) return known;
    const vertex = { node, producers: [], consumers: [], group: UNPLACED };
    vertices.set(node, vertex);
    return vertex;
  };
  const connect = (source: Node, to: Vertex, kind: Edge["kind"]): void => {
    const edge = { from: vertexOf(source), to, kind };
    to.producers.push(edge);
    edge.from.consumers.push(edge);
  };
  for (const root of roots) vertexOf(root);
  // Iterating a Map also visits the entries added on the way.
  for (const to of vertices.values()) {
    const { content, operands, after } = to.node;
    for (const source of after) connect(source, to, "stored");
    for (const source of earlier?.get(to.node) ?? []) connect(source, to, "orders");
    const readsMemory =
      content.kind === "map" ? content.gathers || content.limits !== undefined : content.kind !== "reduce";
    for (let i = 0; i < operands.length; i++) {
      const { node } = operands[i];
      if (node.operands.length + node.after.length === 0) continue;
      const mustBeStored =
        (readsMemory && (i === 0 || content.kind !== "map")) || node.content.kind !== "map" || !isWhole(operands[i]);
      connect(node, to, mustBeStored ? "stored" : "fusible");
    }
  }
  return vertices;
}

const UNPLACED: Cluster = { nodes: [], members: [], domain: null, level: Number.NaN };

const byId = (vertices: ReadonlyMap<Node, Vertex>): Vertex[] =>
  [...vertices.values()].sort((a, b) => a.node.id - b.node.id);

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

function edgesFromOutside(group: Cluster): Edge[] {
  const edges: Edge[] = [];
  for (const { producers } of group.members)
    for (const edge of producers) if (edge.from.group !== group) edges.push(edge);
  return edges;
}

/** Moves all nodes into the first group, if they can share a kernel. */
function merge(groups: readonly Cluster[]): boolean {
  const domain = commonDomain(groups);
  if (!domain) return false;
  const [kept] = groups;
  kept.domain = domain;
  for (let i = 1; i < groups.length; i++) {
    for (const vertex of groups[i].members) {
      kept.members.push(vertex);
      vertex.group = kept;
    }
  }
  return true;
}

/** The groups at `level` among those at one end of the edges. */
function groupsAt(level: number, edges: readonly Edge[], end: "from" | "to"): Cluster[] {
  const groups = new Set<Cluster>();
  for (const edge of edges) if (edge[end].group.level === level) groups.add(edge[end].group);
  return [...groups];
}

function placeLate(vertex: Vertex): void {
  const { node, consumers } = vertex;
  let level = 0;
  for (const edge of consumers) level = Math.min(level, edge.to.group.level - gapOf(edge));
  const group: Cluster = { nodes: [], members: [vertex], domain: domainOf(node), level };
  vertex.group = group;
  const partners = groupsAt(level, consumers, "to");
  if (partners.length > 0 && !merge([...partners, group])) group.level--;
  if (consumers.length === 1 && consumers[0].to.node.slot === node.slot) joinSibling(vertex, consumers[0].to);
}

const isPiece = ({ node }: Vertex): boolean => node.content.kind === "map" && node.after.length > 0;

/** Pieces of one shape that fill one array, such as the columns of a stack, share a kernel and so the work that leads to them. */
function joinSibling(piece: Vertex, { producers }: Vertex): void {
  if (!isPiece(piece) || producers.length > MOST_SIBLINGS) return;
  const { group, node } = piece;
  for (const { from } of producers) {
    const isAlike =
      isPiece(from) &&
      from.group !== group &&
      from.group.level === group.level &&
      sameShape(from.node.operands[0].shape, node.operands[0].shape);
    if (isAlike && merge([from.group, group])) return;
  }
}

function moveUp(group: Cluster): void {
  if (!group.domain) return;
  const edges = edgesFromOutside(group);
  const level = edges.reduce((most, edge) => Math.max(most, edge.from.group.level + gapOf(edge)), -Infinity);
  const partners = groupsAt(level, edges, "from");
  if (partners.length > 0) merge([...partners, group]);
}

export class Fusion {
  private readonly vertices: ReadonlyMap<Node, Vertex>;
  private readonly groups: Cluster[];

  /** @param ownsInputs Whether the inputs may be updated in place. */
  constructor(roots: readonly Node[], ownsInputs: boolean) {
    this.vertices = verticesOf(roots);
    let order = byId(this.vertices);
    const earlier = orderClaims(
      order.map(({ node }) => node),
      ownsInputs,
    );
    if (earlier.size > 0) {
      this.vertices = verticesOf(roots, earlier);
      order = topological(byId(this.vertices), ({ producers }) => producers.map(({ from }) => from));
    }
    const backwards = order.toReversed();
    const allGroups = (): Cluster[] => [...new Set(backwards.map(({ group }) => group))];
    for (const vertex of backwards) placeLate(vertex);
    for (const group of allGroups().sort((a, b) => a.level - b.level)) moveUp(group);
    for (const { node, group } of order) group.nodes.push(node);
    this.groups = allGroups();
  }

  isReadOutside(node: Node): boolean {
    const { consumers, group } = this.vertices.get(node) as Vertex;
    return consumers.some(({ to, kind }) => kind !== "orders" && to.group !== group);
  }

  dependencies(group: Group): Group[] {
    return [...new Set(edgesFromOutside(group as Cluster).map(({ from }) => from.group))];
  }

  /** As near to the order of the source program as dependencies allow, which keeps lifetimes as the user wrote them. */
  ordered(): Group[] {
    const last = ({ nodes }: Group): number => nodes[nodes.length - 1].id;
    const earliestFirst = (groups: Group[]): Group[] => groups.sort((a, b) => last(a) - last(b));
    return topological(earliestFirst([...this.groups]), (group) => earliestFirst(this.dependencies(group)));
  }
}
