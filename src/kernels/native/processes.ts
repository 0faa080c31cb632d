/** Runs commands side by side, and waits for all of them without returning to the event loop. */

import { type SpawnSyncOptionsWithStringEncoding, spawnSync } from "node:child_process";
import { MessageChannel, receiveMessageOnPort, Worker } from "node:worker_threads";

export type Command = readonly [file: string, args: string[], options: SpawnSyncOptionsWithStringEncoding];

export interface Outcome {
  /** Why it could not be run, or was stopped. */
  readonly error?: { readonly code?: string };
  readonly status: number | null;
  readonly signal: string | null;
  readonly stdout: string | null;
  readonly stderr: string | null;
}

const WAITER = `
import { spawnSync } from "node:child_process";
import { workerData } from "node:worker_threads";
const { command, port, isDone } = workerData;
try {
  const { error, status, signal, stdout, stderr } = spawnSync(...command);
  port.postMessage({ error: error && { code: error.code }, status, signal, stdout, stderr });
} finally {
  Atomics.store(isDone, 0, 1);
  Atomics.notify(isDone, 0);
}`;

const TIMED_OUT: Outcome = { error: { code: "ETIMEDOUT" }, status: null, signal: null, stdout: null, stderr: null };
const GRACE_MS = 5000;

/** Only a thread can wait for a child process, so each command gets one. Gives a function that waits for it. */
function start(command: Command): () => Outcome {
  const { port1, port2 } = new MessageChannel();
  const isDone = new Int32Array(new SharedArrayBuffer(4));
  new Worker(new URL(`data:text/javascript,${encodeURIComponent(WAITER)}`), {
    workerData: { command, port: port2, isDone },
    transferList: [port2],
    execArgv: [],
  })
    .on("error", () => {})
    .unref();
  return () => {
    Atomics.wait(isDone, 0, 0, (command[2].timeout as number) + GRACE_MS);
    const outcome = receiveMessageOnPort(port1)?.message ?? TIMED_OUT;
    port1.close();
    return outcome;
  };
}

/** Each command must have a timeout. */
export function runTogether([first, ...others]: readonly Command[]): Outcome[] {
  const waits = others.map(start);
  return [spawnSync(...first) as Outcome, ...waits.map((wait) => wait())];
}
