/** Finds the user's line in a stack trace. */

import { operationName } from "../core/show.js";
import type { CallSite } from "../core/stack.js";

const LOCATION = /((?:[a-z]+:\/\/|\/|[A-Za-z]:\\)[^()]*):\d+:\d+/;
const TRACE_FRAMES = 100;

export function traceHere(): Error {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = TRACE_FRAMES;
  const trace = new Error();
  Error.stackTraceLimit = limit;
  return trace;
}

/** The innermost frame outside the library, whose folder is that of the frame that made the trace, and the function called there. */
function callerIn(trace: Error | null): { place: string; callee?: string } {
  const lines = (trace?.stack ?? "").split("\n").filter((line) => !line.includes("node:") && LOCATION.test(line));
  const frames = lines.map((line) => LOCATION.exec(line)?.[0] as string);
  if (frames.length === 0) return { place: "before detectAnomalies began" };
  const library = /^(.*[/\\](?:src|dist)[/\\])(?:inspect[/\\]call-sites\.[jt]s|[^/\\]*):\d+:\d+$/.exec(frames[0])?.[1];
  const at = library ? frames.findIndex((frame) => !frame.startsWith(library)) : -1;
  if (at < 0) return { place: "at the stack given as this error's cause" };
  const callee = /at (?:\w+\.)?([a-zA-Z]+(?:[12]d)?)\d* [([]/.exec(lines[at - 1])?.[1];
  return { place: `at ${frames[at]}`, callee };
}

/** Such as "maximum (Maximum), called at main.js:3:9 by way of clip". */
export function described({ name, trace }: CallSite): string {
  const [operation, { place, callee }] = [operationName(name), callerIn(trace)];
  const isOther = callee !== undefined && callee !== operation;
  return `${operation} (${name}), called ${place}${isOther ? ` by way of ${callee}` : ""}`;
}
