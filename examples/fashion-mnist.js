// Trains a convolutional network on Fashion-MNIST. Stop it at any time, and the same command goes on from its checkpoint.
// node examples/fashion-mnist.js [folder of IDX files] [--epochs 4] [--checkpoint file] [--save-every 100] [--threads n]
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { gunzipSync } from "node:zlib";
import { SingleBar } from "cli-progress";
import {
  conv2d,
  crossEntropy,
  dropout,
  fusedBatchNorm,
  jit,
  maxPool2d,
  ones,
  random,
  setThreads,
  tensor,
  tree,
  valueAndGrad,
  zeros,
} from "cotangent";
import { batches, load, save } from "cotangent/io";
import { adamw, applyUpdates, warmupCosineDecaySchedule } from "cotangent/optim";

const BATCH = 64;
const CHANNELS = [1, 16, 32];
const HIDDEN = 128;
const CLASSES = 10;
const DROPOUT = 0.1;
const STATISTICS_MOMENTUM = 0.9;

const {
  values: flags,
  positionals: [folder = "/usr/share/datasets/fashion-mnist"],
} = parseArgs({
  allowPositionals: true,
  options: {
    epochs: { type: "string", default: "4" },
    checkpoint: { type: "string", default: "fashion-mnist.safetensors" },
    "save-every": { type: "string", default: "100" },
    threads: { type: "string" },
  },
});
function count(flag) {
  if (/^[1-9]\d*$/.test(flags[flag])) return Number(flags[flag]);
  throw new Error(`--${flag} is "${flags[flag]}"; give a whole number, 1 or more`);
}
const [epochs, saveEvery] = ["epochs", "save-every"].map(count);
if (flags.threads) setThreads(count("threads"));

/** An IDX file is a type code, a rank, big-endian sizes, and then the values. */
function readIdx(name, rank, dtype) {
  const path = [`${name}.gz`, name].map((file) => join(folder, file)).find(existsSync);
  if (!path)
    throw new Error(
      `${folder} has no ${name}[.gz]; name a folder with the four IDX files, or install Debian's dataset-fashion-mnist`,
    );
  const bytes = path.endsWith(".gz") ? gunzipSync(readFileSync(path)) : readFileSync(path);
  const start = 4 + 4 * rank;
  if (bytes.length < start || bytes.readUInt32BE(0) !== 0x800 + rank)
    throw new Error(`${path} is not an IDX file of bytes with ${rank} axes`);
  const shape = Array.from({ length: rank }, (_, axis) => bytes.readUInt32BE(4 + 4 * axis));
  if (shape.reduce((a, b) => a * b) !== bytes.length - start)
    throw new Error(`${path} has ${bytes.length - start} values, but its header says ${shape.join(" by ")}`);
  return tensor(bytes.subarray(start), { shape, dtype });
}
const [train, test] = ["train", "t10k"].map((part) => ({
  images: readIdx(`${part}-images-idx3-ubyte`, 3, "float32"),
  labels: readIdx(`${part}-labels-idx1-ubyte`, 1, "int32"),
}));

function initialise(key) {
  const [hiddenKey, outputKey, ...blockKeys] = random.split(key, CHANNELS.length + 1);
  const weights = (key, shape, inputs) => random.normal(key, shape, { std: Math.sqrt(1 / inputs) });
  const layer = (key, inputs, outputs) => ({ w: weights(key, [inputs, outputs], inputs), b: zeros([outputs]) });
  const [height, width] = train.images.shape.slice(1).map((size) => size >> blockKeys.length);
  return {
    blocks: blockKeys.map((key, i) => ({
      kernel: weights(key, [3, 3, CHANNELS[i], CHANNELS[i + 1]], 9 * CHANNELS[i]),
      scale: ones([CHANNELS[i + 1]]),
      offset: zeros([CHANNELS[i + 1]]),
    })),
    hidden: layer(hiddenKey, height * width * CHANNELS.at(-1), HIDDEN),
    output: layer(outputKey, HIDDEN, CLASSES),
  };
}

/** Training passes a dropout key; inference passes the running statistics. Gives the logits and the statistics used. */
function predict(params, images, { key, statistics }) {
  let x = images.div(255).expandDims(-1);
  const used = params.blocks.map(({ kernel, scale, offset }, i) => {
    const [y, mean, variance] = fusedBatchNorm(conv2d(x, kernel, { padding: "same" }), scale, offset, statistics?.[i]);
    // The maximum commutes with relu, which then has a quarter of the work.
    x = maxPool2d(y, 2).relu();
    return { mean, variance };
  });
  const dense = ({ w, b }, input) => input.matmul(w).add(b);
  const hidden = dense(params.hidden, x.reshape([images.shape[0], -1])).relu();
  return [dense(params.output, key ? dropout(key, hidden, DROPOUT) : hidden), used];
}

function loss(params, { images, labels }, key) {
  const [logits, statistics] = predict(params, images, { key });
  return [crossEntropy(logits, labels).mean(), statistics];
}

const stepsPerEpoch = Math.floor(train.labels.size / BATCH);
const steps = epochs * stepsPerEpoch;
if (steps === 0) throw new Error(`${folder} has ${train.labels.size} training images; a batch takes ${BATCH}`);
const optimiser = adamw(warmupCosineDecaySchedule(3e-4, 3e-3, Math.floor(steps / 10), steps), { weightDecay: 0.05 });

const update = jit(({ params, statistics, state, key }, batch) => {
  const [nextKey, dropoutKey] = random.split(key);
  const [[value, seen], gradients] = valueAndGrad(loss, { hasAux: true })(params, batch, dropoutKey);
  const [updates, nextState] = optimiser.update(gradients, state, params);
  const blend = (old, now) => old.mul(STATISTICS_MOMENTUM).add(now.mul(1 - STATISTICS_MOMENTUM));
  return [
    {
      params: applyUpdates(params, updates),
      statistics: tree.map(blend, statistics, seen),
      state: nextState,
      key: nextKey,
    },
    value,
  ];
});

const [weightsKey, orderKey, noiseKey] = random.split(random.key(0), 3);
function freshRun() {
  const params = initialise(weightsKey);
  const statistics = CHANNELS.slice(1).map((size) => ({ mean: zeros([size]), variance: ones([size]) }));
  return {
    model: { params, statistics, state: optimiser.init(params), key: noiseKey },
    position: null,
    step: 0,
    steps,
  };
}

// All that the next step depends on is in this one tree, which is why a resumed run ends with the same bits.
let run = existsSync(flags.checkpoint) ? await load(flags.checkpoint) : freshRun();
if (run.steps !== steps)
  throw new Error(
    `${flags.checkpoint} is from a run of ${run.steps} steps, not ${steps}; give the same data and --epochs, or another --checkpoint`,
  );
if (run.step > 0) console.log(`resuming ${flags.checkpoint} at step ${run.step} of ${steps}`);

const bar = new SingleBar({
  format: "{bar} step {value}/{total}  loss {loss}  {eta_formatted} left",
  etaBuffer: 200,
  stream: process.stdout,
  noTTYOutput: true,
  notTTYSchedule: 5000,
});
bar.start(steps, run.step, { loss: "" });
const start = performance.now();
for (const [batch, position] of batches(train, {
  batchSize: BATCH,
  key: orderKey,
  position: run.position,
  epochs,
  dropLast: true,
})) {
  const [model, value] = update(run.model, batch);
  run = { model, position, step: run.step + 1, steps };
  bar.update(run.step, { loss: value.item().toFixed(3) });
  if (run.step % saveEvery === 0 || run.step === steps) await save(flags.checkpoint, run);
  // Lets the bar draw.
  await new Promise(setImmediate);
}
bar.stop();
console.log(`trained in ${((performance.now() - start) / 1000).toFixed(1)} s`);

const countCorrect = jit(({ params, statistics }, { images, labels }) =>
  predict(params, images, { statistics })[0].argmax(-1).equal(labels).sum(),
);
let correct = 0;
for (const [batch] of batches(test, { batchSize: 100 })) correct += countCorrect(run.model, batch).item();
console.log(`test accuracy ${((100 * correct) / test.labels.size).toFixed(2)}%`);
