// Trains a small network on handwritten digits: node examples/digits.js [--native | --device webgpu] [--epochs 40]
import { parseArgs } from "node:util";
import asciichart from "asciichart";
import { SingleBar } from "cli-progress";
import { crossEntropy, jit, random, tensor, valueAndGrad, zeros } from "cotangent";
import { adamw, applyUpdates } from "cotangent/optim";
import { readDigits } from "./data/digits.js";

const BATCH = 64;
const HIDDEN = 256;

const { values: flags } = parseArgs({
  options: {
    device: { type: "string", default: "cpu" },
    native: { type: "boolean" },
    epochs: { type: "string", default: "40" },
  },
});
const epochs = Number(flags.epochs);
if (!["cpu", "webgpu"].includes(flags.device)) throw new Error(`--device is "${flags.device}"; give cpu or webgpu`);
if (!Number.isInteger(epochs) || epochs < 1)
  throw new Error(`--epochs is "${flags.epochs}"; give a whole number, 1 or more`);
if (flags.native && flags.device !== "cpu") throw new Error("--native is for the CPU; leave out --device");
const native = flags.native && (await import("cotangent/native"));
if (native) native.useNative();
const device = flags.device === "webgpu" ? await (await import("cotangent/webgpu")).webgpu() : undefined;

const { train, test } = readDigits(device);

const [hiddenKey, outputKey, ...epochKeys] = random.split(random.key(0), 2 + epochs);
const layer = (key, inputs, outputs) => ({
  w: tensor(random.normal(key, [inputs, outputs]).mul(Math.sqrt(2 / inputs)), { device }),
  b: zeros([outputs], { device }),
});
const dense = ({ w, b }, x) => x.matmul(w).add(b);
const predict = (params, images) => dense(params.output, dense(params.hidden, images).relu());
const loss = (params, picks) =>
  crossEntropy(predict(params, train.images.take(picks)), train.labels.take(picks)).mean();

const optimiser = adamw(6e-3, { weightDecay: 0.01 });
const step = jit((params, state, picks) => {
  const [value, gradients] = valueAndGrad(loss)(params, picks);
  const [updates, nextState] = optimiser.update(gradients, state, params);
  return [applyUpdates(params, updates), nextState, value];
});

let params = { hidden: layer(hiddenKey, 64, HIDDEN), output: layer(outputKey, HIDDEN, 10) };
let state = optimiser.init(params);
const count = train.labels.size;
const steps = Math.floor(count / BATCH);
const curve = [];

console.log(
  `Training a 64-${HIDDEN}-10 network on ${count} digits, on the ${device ? "GPU" : "CPU"}${native ? ", as native code" : ""}`,
);
const bar = new SingleBar({
  format: "{bar} epoch {value}/{total}  loss {loss}",
  stream: process.stdout,
  noTTYOutput: true,
  notTTYSchedule: 250,
});
bar.start(epochs, 0, { loss: "" });
const start = performance.now();
for (const key of epochKeys) {
  const order = tensor(random.permutation(key, count), { device });
  let total = tensor(0);
  for (let i = 0; i < steps; i++) {
    const [nextParams, nextState, value] = step(params, state, order.slice([i * BATCH, (i + 1) * BATCH]));
    [params, state, total] = [nextParams, nextState, total.add(value)];
  }
  const [mean] = await total.div(steps).read();
  bar.update(curve.push(mean), { loss: mean.toFixed(4) });
  // Lets the bar draw.
  await new Promise(setImmediate);
}
bar.stop();
const seconds = (performance.now() - start) / 1000;

console.log(
  `\nTraining loss by epoch\n${asciichart.plot(curve, { height: 10, format: (y) => y.toFixed(3).padStart(7) })}\n`,
);
console.log(`trained in ${seconds.toFixed(1)} s`);
if (native) {
  const { compiler, vectorBits, compiled, cacheHits } = native.nativeStatus();
  console.log(
    `native code from ${compiler}, ${vectorBits}-bit vectors: ${compiled} compiled, ${cacheHits} from the cache`,
  );
}
const [accuracy] = await predict(params, test.images).argmax(-1).equal(test.labels).mean().read();
console.log(`test accuracy ${(100 * accuracy).toFixed(1)}%`);
