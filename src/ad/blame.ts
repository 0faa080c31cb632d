/** While `detectAnomalies` runs: which forward operation the running derivative rule belongs to. */

export interface Origin {
  readonly name: string;
  /** Made when the operation was called, for its stack. Null if that was before detection began. */
  readonly trace: Error | null;
}

export interface Blame {
  readonly origin: Origin;
  readonly pass: "backward" | "forward";
  /** Whether the cotangent came through a `where`, and so may be a masked zero. */
  readonly isMasked: boolean;
}

export const blame: { isOn: boolean; current: Blame | null } = { isOn: false, current: null };

const TRACE_FRAMES = 100;

/** Work done by a rule is blamed on the operation whose rule it is. */
export function originOf(name: string): Origin {
  if (blame.current) return blame.current.origin;
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = TRACE_FRAMES;
  const trace = new Error();
  Error.stackTraceLimit = limit;
  return { name, trace };
}

export function blaming<T>(current: Blame, run: () => T): T {
  const outer = blame.current;
  blame.current = current;
  try {
    return run();
  } finally {
    blame.current = outer;
  }
}
