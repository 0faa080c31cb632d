import { fork } from "node:child_process";
import { once } from "node:events";
import { failure } from "../measure.js";

/**
 * Where jobs run.
 * @typedef {object} Host
 * @property {string} runtime
 * @property {(job: import("../measure.js").Job, signal: AbortSignal) => Promise<import("../measure.js").Outcome>} run
 *   The signal ends the job's process.
 * @property {() => Promise<import("./adapter.js").Adapter>} adapter
 */

/** @type {(options: { verbose: boolean }) => Promise<Host>} */
export async function openHost({ verbose }) {
  /** @type {(request: import("../measure.js").Job | "adapter", signal?: AbortSignal) => Promise<any>} */
  async function ask(request, signal) {
    const output = verbose ? process.stderr : "ignore";
    const child = fork(new URL("node-child.js", import.meta.url), {
      stdio: ["ignore", output, output, "ipc"],
      signal,
      killSignal: "SIGKILL",
    });
    let reply;
    child.once("message", (message) => {
      reply = message;
    });
    child.send(request);
    const [code, killedBy] = await once(child, "close");
    return reply ?? failure(`its process ended with ${killedBy ?? `code ${code}`}`);
  }

  return {
    runtime: `Node ${process.versions.node}`,
    run: ask,
    async adapter() {
      const reply = await ask("adapter");
      if (reply.status) throw new Error(reply.note);
      return reply;
    },
  };
}
