// A small network that learns the digits.
import { crossEntropy, jit, random, tensor, tree, valueAndGrad, zeros } from "cotangent";
import { adam, applyUpdates } from "cotangent/optim";

const TRAINING_ROWS = 1500;
const BATCH_SIZE = 100;

const dense = (key, inputs, outputs) => ({
  w: random.normal(key, [inputs, outputs]).mul(Math.sqrt(2 / inputs)),
  b: zeros([outputs]),
});
const predict = ([hidden, last], images) => images.matmul(hidden.w).add(hidden.b).relu().matmul(last.w).add(last.b);
const lossOf = (params, { images, labels }) => crossEntropy(predict(params, images), labels).mean();
const score = jit((params, data) => [
  lossOf(params, data),
  predict(params, data.images).argmax(1).equal(data.labels).mean(),
]);

/** Yields the mean training loss, and the loss and accuracy on held-out images, after each epoch. */
export async function* train(csv, { device, epochs, rate }) {
  const rows = csv
    .trim()
    .split("\n")
    .map((line) => line.split(",").map(Number));
  const examples = (start, end) => {
    const table = tensor(rows.slice(start, end), { device });
    return { images: table.slice(null, [0, 64]).div(16), labels: table.slice(null, 64).cast("int32") };
  };
  const batches = Array.from({ length: TRAINING_ROWS / BATCH_SIZE }, (_, i) =>
    examples(i * BATCH_SIZE, (i + 1) * BATCH_SIZE),
  );
  const heldOut = examples(TRAINING_ROWS);

  const optimizer = adam(rate);
  const step = jit((params, state, batch) => {
    const [loss, grads] = valueAndGrad(lossOf)(params, batch);
    const [updates, next] = optimizer.update(grads, state, params);
    return [applyUpdates(params, updates), next, loss];
  });
  const [first, second] = random.split(random.key(0));
  let params = tree.map((leaf) => leaf.to(device), [dense(first, 64, 64), dense(second, 64, 10)]);
  let state = optimizer.init(params);

  for (let epoch = 1; epoch <= epochs; epoch++) {
    const losses = [];
    for (const [i, batch] of batches.entries()) [params, state, losses[i]] = step(params, state, batch);
    const [training, test, accuracy] = await tensor([tensor(losses).mean(), ...score(params, heldOut)]).read();
    yield { epoch, training, test, accuracy };
  }
}
