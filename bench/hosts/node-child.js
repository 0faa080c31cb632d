// Serves one request from the parent, a job or "adapter", and exits.

import { once } from "node:events";
import { ENGINES } from "../engines/catalog.js";
import { failure, measure } from "../measure.js";
import { describeAdapter } from "./adapter.js";
import { peakBytes } from "./memory.js";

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
