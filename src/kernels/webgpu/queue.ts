/**
 * Submits work in order, within a memory budget, and follows failures to the buffers that they affect.
 *
 * Finalizers never run during a synchronous loop, so nothing that such a loop drops can be reused while it runs. Work
 * is therefore submitted at once only while memory stays near what was alive at the last collection. Past that it waits
 * here, holding no GPU memory, until the program yields and the collector has told which results are still wanted.
 */

import { collectGarbage, whenUnreachable } from "./collect.js";
import { type Allocation, bytesFor, type Pool, USAGE, type Usage } from "./pool.js";

/** The values behind a tensor's buffer. They have memory from when their job is submitted until their last user is. */
export class Cell {
  allocation: Allocation | null = null;
  /** Final once the job that writes the cell has settled. */
  error: Error | null = null;
  /** The waiting jobs that use the cell, and its owner. */
  users = 1;
  isOwned = true;

  constructor(readonly words: number) {}
}

export interface Job {
  /** The operation, for errors. */
  readonly name: string;
  readonly inputs: readonly Cell[];
  readonly outputs: readonly Cell[];
  /** The bytes of each buffer that it needs only while it runs. */
  readonly temporaries: readonly number[];
  /**
   * @param buffers The inputs, the outputs, then the temporaries.
   * @param encoder Gives the encoder of the job's one submission.
   */
  encode(buffers: readonly Allocation[], encoder: () => GPUCommandEncoder): void;
  /** Words to read back from one of its buffers afterwards. `receive` may copy them, or throw to fail the job. */
  readonly readback?: { readonly index: number; readonly words: number; receive(words: ArrayBuffer): void };
  /** Called once the outcome of this job, and of all before it, is known. */
  settle?(error: Error | null): void;
}

/** Garbage may grow to this, or to what is alive, before a collection starts; work waits at twice as much. */
const LEAST_SLACK = 8 * 2 ** 20;
/** Each job holds promises, and may hold a readback buffer, until the event loop turns. */
const MAX_UNSETTLED = 256;
const MAP_READ = 1;

const mebibytes = (bytes: number): string => `${+(bytes / 2 ** 20).toFixed(1)} MiB`;

const firstError = (cells: readonly Cell[]): Error | null => cells.find(({ error }) => error)?.error ?? null;

function bytesNeeded({ outputs, temporaries, readback }: Job): number {
  const sizes = [...outputs, ...(readback ? [readback] : [])].map(({ words }) => bytesFor(words));
  return [...sizes, ...temporaries].reduce((total, bytes) => total + bytes, 0);
}

interface Waiting {
  readonly job: Job;
  /** How many collections had started when it arrived. */
  readonly collections: number;
  next: Waiting | null;
}

export class Queue {
  /** Why the device was lost, if it was. */
  loss: string | null = null;
  private first: Waiting | null = null;
  private last: Waiting | null = null;
  private isPaused = false;
  private unsettled = 0;
  private settled: Promise<void> = Promise.resolve();
  private collection: Promise<void> | null = null;
  private collections = 0;
  /** The load that survived the last collection. */
  private alive = 0;

  constructor(
    private readonly device: GPUDevice,
    readonly pool: Pool,
  ) {
    device.lost.then(({ message, reason }) => {
      this.loss = message || reason;
    });
  }

  /** The cell's memory is reused once `owner` is unreachable. */
  entrust(cell: Cell, owner: object): void {
    whenUnreachable(owner, () => this.disown(cell));
  }

  disown(cell: Cell): void {
    if (!cell.isOwned) return;
    cell.isOwned = false;
    this.leave(cell);
  }

  push(job: Job): void {
    for (const cell of [...job.inputs, ...job.outputs]) cell.users++;
    const waiting = { job, collections: this.collections, next: null };
    if (this.first) (this.last as Waiting).next = waiting;
    else this.first = waiting;
    this.last = waiting;
    this.advance();
  }

  private leave(cell: Cell): void {
    if (--cell.users > 0 || !cell.allocation) return;
    this.pool.give(cell.allocation);
    cell.allocation = null;
  }

  private advance(): void {
    while (this.first && !this.isPaused) {
      const { job, next } = this.first;
      const obstacle = this.obstacleFor(this.first);
      if (obstacle) {
        this.isPaused = true;
        obstacle.then(() => {
          this.isPaused = false;
          this.advance();
        });
      } else {
        this.first = next;
        if (!next) this.last = null;
        this.start(job);
      }
    }
  }

  /** What the job must wait for, if anything. */
  private obstacleFor({ job, collections }: Waiting): Promise<void> | null {
    const { load, used, room, budget } = this.pool;
    if (this.unsettled >= MAX_UNSETTLED) return this.settled;
    if (this.loss !== null) return null;
    const garbage = (load - this.alive) / Math.max(LEAST_SLACK, this.alive);
    if (garbage > 2) return this.collect();
    if (garbage > 1) this.collect();
    const needed = bytesNeeded(job);
    if (used + needed <= room || needed > budget) return null;
    // Before a job fails, all that was dropped before it arrived has been reclaimed. That takes two collections: the
    // engine may have been partway through the first, and keeps whatever it had marked by then.
    if (this.unsettled > 0) return this.settled;
    return this.collection ?? (this.collections < collections + 2 ? this.collect() : null);
  }

  private collect(): Promise<void> {
    if (!this.collection) {
      this.pool.mark();
      this.collections++;
      this.collection = collectGarbage().then(() => {
        this.collection = null;
        // What was taken during the collection may be garbage already. Counting it would raise the next bound, and so on.
        this.alive = this.pool.markedLoad;
        this.pool.trim();
      });
    }
    return this.collection;
  }

  private start(job: Job): void {
    const { inputs, outputs } = job;
    const refusal = this.lossError(job) ?? firstError(inputs) ?? this.budgetError(job);
    const outcome = refusal ?? this.submit(job);
    if (refusal) for (const cell of outputs) cell.error = refusal;
    for (const cell of [...inputs, ...outputs]) this.leave(cell);
    this.unsettled++;
    this.settled = this.settled.then(async () => {
      const own = await outcome;
      const error = firstError(inputs) ?? (own && (this.lossError(job) ?? own));
      for (const cell of outputs) cell.error = error;
      this.unsettled--;
      job.settle?.(error);
    });
  }

  private lossError({ name }: Job): Error | null {
    if (this.loss === null) return null;
    return new Error(
      `${name}: the webgpu device was lost (${this.loss}), and its tensors with it; await webgpu() gives a new device`,
    );
  }

  private budgetError(job: Job): Error | null {
    const { used, budget } = this.pool;
    const needed = bytesNeeded(job);
    if (used + needed <= budget) return null;
    return new RangeError(
      `${job.name}: out of GPU memory: it needs ${mebibytes(needed)}, and tensors hold ${mebibytes(used)} of the budget of ${mebibytes(budget)}; ` +
        "keep fewer or smaller tensors, or raise memoryBudget in webgpu()",
    );
  }

  /** Gives the job's own error, once the GPU has told. */
  private async submit(job: Job): Promise<Error | null> {
    const { device, pool } = this;
    const { name, inputs, outputs, readback } = job;
    const { created: firstNew, reserved } = pool;
    const taken: Allocation[] = [];
    const take = (bytes: number, usage?: Usage): Allocation => taken[taken.push(pool.take(bytes, usage)) - 1];
    let temporaries: Allocation[] = [];
    let staging: Allocation | undefined;
    let failure: unknown;
    device.pushErrorScope("validation");
    device.pushErrorScope("internal");
    device.pushErrorScope("out-of-memory");
    try {
      for (const cell of outputs) cell.allocation = take(bytesFor(cell.words));
      temporaries = job.temporaries.map((bytes) => take(bytes));
      const buffers = [...[...inputs, ...outputs].map(({ allocation }) => allocation as Allocation), ...temporaries];
      let encoder: GPUCommandEncoder | undefined;
      const openEncoder = (): GPUCommandEncoder => (encoder ??= device.createCommandEncoder());
      job.encode(buffers, openEncoder);
      if (readback) {
        staging = take(bytesFor(readback.words), USAGE.readback);
        openEncoder().copyBufferToBuffer(buffers[readback.index].buffer, 0, staging.buffer, 0, 4 * readback.words);
      }
      if (encoder) device.queue.submit([encoder.finish()]);
    } catch (error) {
      failure = error;
    }
    // In reverse, so that the next run gets the same buffers in the same places, and can keep its bind groups.
    for (const allocation of temporaries.reverse()) pool.give(allocation);
    const scopes = [0, 1, 2].map(() => device.popErrorScope().catch((error: Error) => error));
    const mapping = staging?.buffer.mapAsync(MAP_READ, 0, 4 * (readback?.words ?? 0)).catch((error: Error) => error);
    const [exhausted, internal, invalid, unmapped] = await Promise.all([...scopes, mapping]);
    const cause = (exhausted ?? internal ?? invalid ?? failure ?? unmapped) as Error | undefined;
    try {
      if (!cause) {
        readback?.receive((staging as Allocation).buffer.getMappedRange(0, 4 * readback.words));
        return null;
      }
      // A job that was submitted before an earlier one's failure was known may have been given its invalid buffer.
      const isStarved = exhausted || taken.some(({ fault }) => fault === "no memory");
      for (const allocation of taken)
        if (allocation.id >= firstNew) allocation.fault = isStarved ? "no memory" : "refused";
      if (exhausted) pool.room = Math.min(pool.room, reserved);
      pool.destroyIdle();
      // A lost device fails a mapping before it announces the loss.
      if (cause === unmapped) await Promise.race([device.lost, new Promise((resolve) => setTimeout(resolve, 100))]);
      const what = isStarved
        ? "out of GPU memory; keep fewer or smaller tensors, and give webgpu() a memoryBudget that the card can meet"
        : "the GPU refused it";
      return new Error(`${name}: ${what}: ${cause.message}`, { cause });
    } catch (error) {
      return error as Error;
    } finally {
      if (staging && !unmapped) staging.buffer.unmap();
      if (staging) pool.give(staging);
    }
  }
}
