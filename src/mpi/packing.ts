/** The leaves of a tree travel together: those of one element type as one message. */

import type { ElementArray } from "../kernels/dtype.js";
import { joinInto, lengthOf } from "../kernels/runs.js";
import { emptyLike } from "./communicator.js";

/** MPI counts in ints, which one tensor never passes. */
const MESSAGE_BYTES = 2 ** 30;

/** The indices of the arrays in each message. */
function messagesOf(arrays: readonly ElementArray[], copies: number): number[][] {
  const messages: number[][] = [];
  const open = new Map<string, { readonly members: number[]; bytes: number }>();
  for (const [index, array] of arrays.entries()) {
    const [type, bytes] = [array[Symbol.toStringTag], copies * array.byteLength];
    let message = open.get(type);
    if (!message || message.bytes + bytes > MESSAGE_BYTES) {
      message = { members: [], bytes: 0 };
      open.set(type, message);
      messages.push(message.members);
    }
    message.members.push(index);
    message.bytes += bytes;
  }
  return messages;
}

const joined = (parts: readonly ElementArray[]): ElementArray => joinInto(emptyLike(parts[0], lengthOf(parts)), parts);

/** @param send Gives `copies` messages like the one that it is given, end to end. */
export function sendTogether(
  arrays: readonly ElementArray[],
  copies: number,
  send: (message: ElementArray) => ElementArray,
): ElementArray[] {
  const results: ElementArray[] = [];
  for (const members of messagesOf(arrays, copies)) {
    if (members.length === 1) {
      results[members[0]] = send(arrays[members[0]]);
      continue;
    }
    const message = joined(members.map((index) => arrays[index]));
    const received = send(message);
    let offset = 0;
    for (const index of members) {
      const { length } = arrays[index];
      const starts = Array.from({ length: copies }, (_, copy) => copy * message.length + offset);
      results[index] = joined(starts.map((start) => received.subarray(start, start + length)));
      offset += length;
    }
  }
  return results;
}
