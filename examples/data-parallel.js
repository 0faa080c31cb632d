// Trains on handwritten digits with each batch split among processes:
// mpiexec -n 2 node examples/data-parallel.js [--epochs 40] [--checkpoint run.safetensors]
import { existsSync } from "node:fs";
import { parseArgs } from "node:util";
import { crossEntropy, jit, psum, random, tree, valueAndGrad, zeros } from "cotangent";
import { batches, load, save } from "cotangent/io";
import { mpi } from "cotangent/mpi";
import { adamw, applyUpdates } from "cotangent/optim";
import { readDigits } from "./data/digits.js";

const { values: flags } = parseArgs({
  options: { epochs: { type: "string", default: "40" }, checkpoint: { type: "string" } },
});
const world = mpi();
const log = world.rank === 0 ? console.log : () => {};
const { train, test } = readDigits();

// The keys are the same in every process, and so are the parameters and the order of the examples.
const [hiddenKey, outputKey, orderKey] = random.split(random.key(0), 3);
const layer = (key, inputs, outputs) => ({
  w: random.normal(key, [inputs, outputs]).mul(Math.sqrt(2 / inputs)),
  b: zeros([outputs]),
});
const dense = ({ w, b }, x) => x.matmul(w).add(b);
const predict = (params, images) => dense(params.output, dense(params.hidden, images).relu());
const totalLoss = (params, { images, labels }) => crossEntropy(predict(params, images), labels).sum();

const optimiser = adamw(6e-3, { weightDecay: 0.01 });
function update(params, state, share) {
  // Shares may differ in size, so sums and counts are added, and not means.
  const [count, sums] = psum([share.labels.size, valueAndGrad(totalLoss)(params, share)], "data");
  const [loss, gradients] = tree.map((sum) => sum.div(count), sums);
  const [updates, nextState] = optimiser.update(gradients, state, params);
  return [applyUpdates(params, updates), nextState, loss];
}
const step = jit(world.parallel(update, { axisName: "data" }));

const fresh = { hidden: layer(hiddenKey, 64, 256), output: layer(outputKey, 256, 10) };
let { params, state, position } =
  flags.checkpoint && existsSync(flags.checkpoint)
    ? await load(flags.checkpoint)
    : { params: fresh, state: optimiser.init(fresh), position: { epoch: 0, index: 0 } };

log(`Training from epoch ${position.epoch}; processes: ${world.size}`);
const options = { batchSize: 64, key: orderKey, epochs: Number(flags.epochs), dropLast: true, position, shard: world };
for (const [share, next] of batches(train, options)) {
  let loss;
  [params, state, loss] = step(params, state, share);
  if (next.index > 0) continue;
  if (next.epoch % 10 === 0) log(`epoch ${next.epoch}: loss ${loss.item().toFixed(4)}`);
  if (flags.checkpoint && world.rank === 0) await save(flags.checkpoint, { params, state, position: next });
}
const accuracy = predict(params, test.images).argmax(-1).equal(test.labels).mean().item();
log(`test accuracy ${(100 * accuracy).toFixed(1)}%`);
