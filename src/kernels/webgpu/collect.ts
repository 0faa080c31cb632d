/** Brings on a full garbage collection. The collector cannot see GPU memory, and would otherwise feel no need. */

const BALLAST_BYTES = 2 ** 26;
const BALLAST_COUNT = 24;
const MAX_ROUNDS = 400;

/** The only registry. Each is finalized in a task of its own, so the end of one would say nothing of another. */
const watcher = new FinalizationRegistry<() => void>((notify) => notify());

/** `notify` must not refer to `owner`. */
export function whenUnreachable(owner: object, notify: () => void): void {
  watcher.register(owner, notify);
}

const nextTask = (delay: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, delay));

/**
 * Resolves once what was unreachable at the call has been finalized, or after about two seconds. Engines start a
 * collection when array buffers pile up. These are never touched, so they take address space and no memory.
 */
export async function collectGarbage(): Promise<void> {
  await nextTask(0);
  let isCollected = false;
  whenUnreachable({}, () => {
    isCollected = true;
  });
  const ballast: ArrayBuffer[] = [];
  for (let round = 0; round < MAX_ROUNDS && !isCollected; round++) {
    try {
      ballast[round % BALLAST_COUNT] = new ArrayBuffer(BALLAST_BYTES);
    } catch {
      // An engine collects before it refuses an allocation.
      ballast.length = 0;
    }
    await nextTask(round < BALLAST_COUNT ? 0 : 5);
  }
}
