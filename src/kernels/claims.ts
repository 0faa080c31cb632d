/**
 * An update works on a copy, its claim. That copy is dropped if nothing reads the original afterwards (`in-place.ts`), so
 * here every other reader is ordered before it, unless it needs the updated values.
 */

import { sizeOf } from "./layout.js";
import { copy, isWhole, type Node } from "./lazy.js";

/** A copy of no more elements than this costs less than a kernel that an order would split. */
export const CHEAP_COPY = 64;

/** A reader that visits less than this share of an array is better stored than the array is copied. */
const SMALL_SHARE = 1 / 4;

const sourcesOf = ({ operands, after }: Node): Node[] => [...operands.map(({ node }) => node), ...after];

function isClaim({ content, operands: [original] }: Node, ownsInputs: boolean): boolean {
  if (content.kind !== "map" || !content.isCopy) return false;
  const { node } = original;
  const mayDie = node.content.kind === "stored" && (ownsInputs || node.after.length > 0);
  return mayDie && node.slot.size > CHEAP_COPY && isWhole(original);
}

/**
 * For each claim, the nodes that must run before it. A small view of the original, in a node that also needs the update,
 * is replaced by a copy of that view.
 * @param nodes All of a graph, by rising id.
 */
export function orderClaims(nodes: readonly Node[], ownsInputs: boolean): Map<Node, Node[]> {
  const earlier = new Map<Node, Node[]>();
  const claims = nodes.filter((node) => isClaim(node, ownsInputs));
  if (claims.length === 0) return earlier;
  const readers = new Map<Node, Set<Node>>();
  for (const reader of nodes)
    for (const { node } of reader.operands) readers.set(node, (readers.get(node) ?? new Set()).add(reader));

  // Ids order the graph, except between `floor` and `reach`, where a claim waits for a later node.
  let [floor, reach] = [0, 0];
  for (const claim of claims) {
    if (claim.id > reach) floor = claim.id;
    const independent = new Set<Node>();
    const needsClaim = (start: Node): boolean => {
      const seen = new Set([start]);
      for (const node of seen) {
        if (node === claim) return true;
        if (node.id < floor || independent.has(node)) continue;
        for (const source of [...sourcesOf(node), ...(earlier.get(node) ?? [])]) seen.add(source);
      }
      for (const node of seen) independent.add(node);
      return false;
    };

    const original = claim.operands[0].node;
    const isSmall = (shape: readonly number[]): boolean => sizeOf(shape) < SMALL_SHARE * original.slot.size;
    const first: Node[] = [];
    const candidates = new Set(readers.get(original));
    for (const reader of candidates) {
      const { content, operands } = reader;
      if (!needsClaim(reader)) {
        first.push(reader);
        reach = Math.max(reach, reader.id);
        // What fuses with a large reader goes first too, or the reader would have to be stored.
        if (content.kind === "map" && !isSmall(operands[0].shape))
          for (const next of readers.get(reader) ?? []) if (next.content.kind !== "operation") candidates.add(next);
      } else if (content.kind === "reduce" || (content.kind === "map" && !content.gathers && !content.limits)) {
        reader.operands = operands.map((view) => {
          if (view.node !== original || !isSmall(view.shape)) return view;
          const saved = copy(view);
          first.push(saved.node);
          return saved;
        });
      }
    }
    earlier.set(claim, first);
  }
  return earlier;
}
