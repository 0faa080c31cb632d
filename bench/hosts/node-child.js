// Serves one request from the parent, a job or "adapter", and exits.

import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { ENGINES } from "../engines/catalog.js";
import { failure, measure } from "../measure.js";
import { describeAdapter } from "./adapter.js";

/** On Linux `maxRSS` starts from the parent's size, so the kernel's figure for this program comes first. */
function peakBytes() {
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  return 1024 * Number(status.match(/VmHWM:\s*(\d+)/)?.[1] ?? process.resourceUsage().maxRSS);
}

/** jax-js finds WebGPU only where a browser puts it. */
async function exposeWebGpu() {
  const { create, globals } = await import("webgpu");
  Object.assign(globalThis, globals);
  globalThis.navigator ??= { userAgent: "Node.js" };
  Object.assign(navigator, { gpu: create([]) });
}

/** @param {import("../measure.js").Job | "adapter"} request */
async function serve(request) {
  if (request === "adapter" || request.device === "webgpu") await exposeWebGpu();
  if (request === "adapter") return describeAdapter();
  const { prepare } = await import(`../engines/${ENGINES[request.engine].folder}/prepare.js`);
  return measure(request, prepare, peakBytes);
}

const [request] = await once(process, "message");
const reply = await serve(request).catch((error) => {
  console.error(error);
  return failure(error);
});
process.send(reply, () => process.exit());
