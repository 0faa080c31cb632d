import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { mapArrays } from "../../workloads/catalog.js";
import { STORAGE } from "../../workloads/random.js";

/** @param {import("../../workloads/random.js").HostArray} array */
const encode = ({ data, shape, dtype }) => ({ shape, dtype, bytes: Buffer.from(data.buffer).toString("base64") });

/** @param {{ dtype: keyof STORAGE, bytes: string }} array */
const decode = ({ dtype, bytes }) => new STORAGE[dtype](new Uint8Array(Buffer.from(bytes, "base64")).buffer);

/**
 * Python holds the clock, so the pipe is outside every timing. It exits when this process closes its input.
 * @type {import("../../measure.js").Prepare}
 */
export async function prepare({ python, mode, sizes }, { model, kind, dtype }, inputs) {
  const script = fileURLToPath(new URL("program.py", import.meta.url));
  const child = spawn(python, ["-B", script], { env: { ...process.env, JAX_PLATFORMS: "cpu" } });
  await once(child, "spawn");
  const replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const stderr = text(child.stderr);
  // A broken pipe means that Python has exited, and its own message says why.
  child.stdin.on("error", () => {});

  /** @param {unknown[]} request */
  async function call(...request) {
    child.stdin.write(`${JSON.stringify(request)}\n`);
    const { done, value } = await replies.next();
    if (done) throw new Error((await stderr).match(/^[\w.]*Error.*/gm)?.at(-1) ?? "Python exited");
    return JSON.parse(value);
  }

  const [params, data] = [mapArrays(inputs.params, encode), mapArrays(inputs.data, encode)];
  await call("load", { model, kind, dtype, mode, sizes, params, data });
  return {
    time: (calls) => call("time", calls),
    read: async () => (await call("read")).map(decode),
    peakBytes: () => call("peak_bytes"),
  };
}
