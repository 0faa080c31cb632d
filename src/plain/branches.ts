/** Branches of a function that is tracing. One whose test cannot be read runs both ways, and ends in selects. */

import { frames } from "../core/frames.js";
import type { Tensor } from "../core/tensor.js";
import { type Moment, refuseEffect, type Speculation, speculate, state } from "./effects.js";
import { isScalar, isTensor } from "./numbers.js";
import { decide, type Truth, truth } from "./operators.js";
import { refuse, refused, type Site } from "./refusals.js";
import { select } from "./select.js";
import { live, merge, prune, undo, valuesOf, type Write, writes } from "./variables.js";

/** A `return` that has been reached where `when` holds. */
interface Exit {
  readonly when: Truth;
  readonly value: unknown;
  /** The branch after which the function goes on all the same, if it does. */
  readonly origin?: Speculation;
}

/** What follows a branch that may have returned is itself a branch, which ends with the one around it. */
interface Sequel {
  readonly isSkipped: Tensor;
  readonly origin: Speculation;
  /** Where its writes begin in the log. */
  readonly start: number;
}

/** Rewritten code runs the first branch if `isFirst`, then the second if `next()`, and then calls `join`. */
export interface Branching {
  readonly isFirst: boolean;
  next(): boolean;
  join(first: unknown, second: unknown): unknown;
}

const FIRST: Branching = { isFirst: true, next: () => false, join: (first) => first };
const SECOND: Branching = { isFirst: false, next: () => true, join: (_, second) => second };

/** A loop that only a test of a tensor could end would be traced for ever. */
const MOST_EXITS = 2000;

function following(earlier: Exit | null, later: Exit | null): Exit | null {
  if (!earlier || !later) return earlier ?? later;
  const [when, origin] = [earlier.when as Tensor, earlier.origin as Speculation];
  return {
    when: later.when === true || when.logicalOr(later.when),
    value: select(when, earlier.value, later.value, origin),
    origin,
  };
}

/** One call of a rewritten function. */
class Activation implements Moment {
  readonly since = state.now;
  readonly under = frames.top;
  private exit: Exit | null = null;
  private exits = 0;
  /** The innermost fork that has not been joined. */
  private open: Speculation | null = null;
  private readonly sequels: Sequel[] = [];

  get hasReturned(): boolean {
    return this.exit?.when === true;
  }

  /** A `return` in a branch. */
  leave(value: unknown): void {
    this.exit = following(this.exit, { when: true, value });
  }

  fork(value: unknown, site: Site): Branching {
    const test = isScalar(value) ? truth(value) : decide(value, site);
    return isTensor(test) ? this.bothWays(test, site) : test ? FIRST : SECOND;
  }

  /** The function's result, given what its last statement returned. */
  finish(value: unknown): unknown {
    if (!this.hasReturned) this.leave(value);
    return live(this.endBranch(null, 0)?.value);
  }

  private endBranch(fork: Speculation | null, sequelCount: number): Exit | null {
    const { open, exit } = this;
    if (open && open !== fork) refuseEffect(open.site, "a branch threw an error that was caught", open.site);
    for (const { isSkipped, origin, start } of this.sequels.splice(sequelCount).reverse()) {
      const log = writes.slice(start).filter(({ isShared }) => isShared);
      const after = valuesOf(log);
      undo(log);
      merge(log, isSkipped, valuesOf(log), after, origin);
    }
    this.exit = null;
    return exit;
  }

  private bothWays(test: Tensor, site: Site): Branching {
    const [{ exit: earlier, open, sequels }, around, start] = [this, state.speculation, writes.length];
    const [origin, sequelCount] = [speculate(site, test, true, around), sequels.length];
    [this.exit, this.open] = [null, origin];
    let [a, firstLog, firstValues]: [Exit | null, Write[], unknown[]] = [null, [], []];
    return {
      isFirst: true,
      next: () => {
        a = this.endBranch(origin, sequelCount);
        firstLog = writes.slice(start);
        firstValues = valuesOf(firstLog);
        undo(firstLog);
        speculate(site, test, false, around);
        return true;
      },
      join: (first, second) => {
        const b = this.endBranch(origin, sequelCount);
        const log = writes.slice(start);
        const ofSecond = valuesOf(log);
        undo(log);
        for (const [i, { set }] of firstLog.entries()) set(firstValues[i]);
        const ofFirst = valuesOf(log);
        // A branch that has returned leaves nothing in the function's own variables.
        for (const [i, { isShared }] of log.entries()) {
          if (!isShared && a?.when === true) ofFirst[i] = ofSecond[i];
          if (!isShared && b?.when === true) ofSecond[i] = ofFirst[i];
        }
        merge(log, test, ofFirst, ofSecond, origin);
        const exit = (a || b) && {
          when: select(test, a?.when ?? false, b?.when ?? false, origin) as Truth,
          value: a && b ? select(test, a.value, b.value, origin) : (a ?? b)?.value,
          origin,
        };
        [this.exit, this.open, state.speculation] = [following(earlier, exit), open, around];
        prune(start);
        if (isTensor(exit?.when))
          sequels.push({
            isSkipped: exit.when,
            origin: speculate(site, exit.when, false, around),
            start: writes.length,
          });
        if (exit && ++this.exits > MOST_EXITS)
          refuse(
            site,
            `over ${MOST_EXITS} returns in one call depend on tests that cannot be read under jit or vmap; use whileLoop`,
          );
        return live(select(test, first, second, origin));
      },
    };
  }
}

/** Runs the tracing form of a function's body. */
export function trace(body: (activation: Activation, ...args: unknown[]) => unknown, ...args: unknown[]): unknown {
  const [activation, { speculation }, start] = [new Activation(), state, writes.length];
  if (state.depth++ === 0) refused.error = null;
  state.entries++;
  try {
    const value = body(activation, ...args);
    if (refused.error && refused.under === frames.top) throw refused.error;
    return activation.finish(value);
  } catch (error) {
    const test = state.speculation;
    if (!test || test === speculation || error === refused.error) throw error;
    const message = error instanceof Error ? error.message : String(error);
    return refuseEffect(test.site, `a branch threw "${message}"`, test.site, { cause: error });
  } finally {
    state.speculation = speculation;
    if (--state.depth === 0) state.merged = state.texts = state.json = null;
    prune(start);
  }
}
