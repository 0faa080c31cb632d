/**
 * A pool of workers on the shared heap. The caller posts a job on a board in that memory and works on it too,
 * waiting only for pieces that a worker has claimed. So calls stay synchronous, and never wait for a worker to start.
 */

import type { HostArray } from "../cpu/machine-code.js";
import { heap, isHeapShared, threadScratch } from "./heap.js";
import { coresInQuota, roomForWorkers } from "./limits.js";

// Indices of i32 words on the board. The two counters have cache lines of their own.
const UNCLAIMED = 0;
const UNFINISHED = 16;
const FAILED = 17;
const SLEEPERS = 32;
const THREADS = 33;
/** Module id, address and length of its bytes, task, frame, parts, pieces, and words of memory. */
const JOB = 48;

const PIECES_PER_THREAD = 8;
const SPINS = 40_000;
const WORKER_MODULES = 512;

/** Runs parts `from` to `to` of a module's task. */
export type TaskRunner = (task: number, frame: number, from: number, to: number, scratch: number) => void;

// A string survives any bundler, and needs no file beside the library. Modules reach a worker as bytes in the heap,
// because a worker that never returns to its event loop gets no messages.
const WORKER = `
function work({ memory, thread, scratch }) {
  const board = new Int32Array(memory.buffer, 0, 64);
  const runners = new Map();
  const mainThreadOnly = () => {};
  const env = { memory, parallel: mainThreadOnly, host: mainThreadOnly };
  let knownWords = 0;
  for (let idle = 0; ; ) {
    const threads = Atomics.load(board, ${THREADS});
    const left = Atomics.load(board, ${UNCLAIMED});
    if (thread >= threads) Atomics.wait(board, ${THREADS}, threads);
    else if (left === 0) {
      if (++idle < ${SPINS}) continue;
      Atomics.add(board, ${SLEEPERS}, 1);
      Atomics.wait(board, ${UNCLAIMED}, 0);
      Atomics.sub(board, ${SLEEPERS}, 1);
      idle = 0;
    } else if (Atomics.compareExchange(board, ${UNCLAIMED}, left, left - 1) === left) {
      idle = 0;
      try {
        const id = board[${JOB}], parts = board[${JOB + 5}], pieces = board[${JOB + 6}], words = board[${JOB + 7}];
        if (words !== knownWords) memory.grow(0);
        knownWords = words;
        if (!runners.has(id)) {
          if (runners.size >= ${WORKER_MODULES}) runners.clear();
          const bytes = new Uint8Array(memory.buffer, board[${JOB + 1}] >>> 0, board[${JOB + 2}]).slice();
          runners.set(id, new WebAssembly.Instance(new WebAssembly.Module(bytes), { env }).exports.task);
        }
        const edge = (piece) => Math.floor((piece * parts) / pieces);
        runners.get(id)(board[${JOB + 3}], board[${JOB + 4}], edge(left - 1), edge(left), scratch);
      } catch {
        Atomics.store(board, ${FAILED}, 1);
      }
      Atomics.sub(board, ${UNFINISHED}, 1);
    }
  }
}`;

// Asked for at run time, so that bundlers for the browser see no import.
const nodeWorkers = (): typeof import("node:worker_threads") | undefined =>
  globalThis.process?.getBuiltinModule?.("node:worker_threads");

let requested: number | undefined;
let share = 0;
/** The most threads that the host allows, as far as is known. */
let allowed: number | undefined;
let started = 1;

function startWorker(thread: number): void {
  const data = { memory: heap().memory, thread, scratch: threadScratch(thread) };
  const onFailure = (): void => {
    allowed = Math.min(allowed ?? thread, thread);
  };
  const node = nodeWorkers();
  try {
    if (node) {
      const source = `import { workerData } from "node:worker_threads";${WORKER};work(workerData)`;
      // With no flags and no NODE_OPTIONS, a worker runs none of the program's preloads.
      const options = { workerData: data, execArgv: [], env: {} };
      new node.Worker(new URL(`data:text/javascript,${encodeURIComponent(source)}`), options)
        .on("error", onFailure)
        .unref();
      return;
    }
    // A content policy's refusal is an event, which comes later. Chromium has a report of it at once.
    const reports = globalThis.ReportingObserver && new ReportingObserver(() => {}, { types: ["csp-violation"] });
    reports?.observe();
    const source = new Blob([`${WORKER};onmessage = (event) => work(event.data)`], { type: "text/javascript" });
    const worker = new Worker(URL.createObjectURL(source));
    worker.onerror = onFailure;
    worker.postMessage(data);
    if (reports?.takeRecords().some(({ body }) => (body as { disposition?: string }).disposition === "enforce"))
      onFailure();
    reports?.disconnect();
  } catch {
    onFailure();
  }
}

export const coreCount = (): number =>
  Math.min(
    globalThis.process?.getBuiltinModule?.("node:os").availableParallelism() ??
      globalThis.navigator?.hardwareConcurrency ??
      1,
    coresInQuota(),
  );

/** Sets the default, for a process that has only a part of the cores. */
export function shareCores(cores: number): void {
  share = Math.min(cores, 16);
}

export function threadCount(): number {
  if (!isHeapShared()) return 1;
  if (!share) shareCores(coreCount());
  const wanted = requested ?? share;
  if (allowed === undefined && wanted > 1) {
    heap();
    allowed = 1 + roomForWorkers();
    // Only trying tells whether a page may have workers.
    if (!nodeWorkers()) startWorker(started++);
  }
  return Math.min(wanted, allowed ?? 1);
}

export function requestThreads(count: number): void {
  requested = count;
}

export interface SharedModule {
  readonly id: number;
  readonly task: TaskRunner;
  /** The encoded module, for worker threads. */
  readonly bytes: HostArray;
}

/** Runs every part of a task. The module's bytes must be in the heap at `bytesAt`. */
export function runParallel(module: SharedModule, bytesAt: number, task: number, frame: number, parts: number): void {
  if (started < threadCount()) {
    allowed = Math.min(allowed ?? 1, started + roomForWorkers());
    while (started < threadCount()) startWorker(started++);
  }
  const threads = threadCount();
  if (threads === 1) {
    module.task(task, frame, 0, parts, threadScratch(0));
    return;
  }
  const board = heap().views.i32 as Int32Array;
  if (Atomics.exchange(board, THREADS, threads) !== threads) Atomics.notify(board, THREADS);

  const pieces = Math.min(parts, threads * PIECES_PER_THREAD);
  board.set([module.id, bytesAt, module.bytes.array.length, task, frame, parts, pieces, board.length], JOB);
  Atomics.store(board, UNFINISHED, pieces);
  Atomics.store(board, UNCLAIMED, pieces);
  if (Atomics.load(board, SLEEPERS) > 0) Atomics.notify(board, UNCLAIMED);

  let failure: unknown;
  for (let left = pieces; left > 0; left = Atomics.load(board, UNCLAIMED)) {
    if (Atomics.compareExchange(board, UNCLAIMED, left, left - 1) !== left) continue;
    try {
      module.task(
        task,
        frame,
        Math.floor(((left - 1) * parts) / pieces),
        Math.floor((left * parts) / pieces),
        threadScratch(0),
      );
    } catch (error) {
      failure = error;
    }
    Atomics.sub(board, UNFINISHED, 1);
  }
  // A page's main thread may not block. Elsewhere a short sleep frees the core for a worker that lost its own.
  const maySleep = typeof document === "undefined";
  for (let spins = 0, left = 1; left > 0; spins++) {
    left = Atomics.load(board, UNFINISHED);
    if (left > 0 && spins > SPINS && maySleep) Atomics.wait(board, UNFINISHED, left, 0.05);
  }
  if (Atomics.exchange(board, FAILED, 0) !== 0)
    failure ??= new Error("a worker thread failed; setThreads(1) runs without workers");
  if (failure) throw failure;
}
