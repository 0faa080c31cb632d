// What every runtime and bundle must do with the installed package.
import { fft, getThreads, grad, jit, random, setThreads, sin, sum, tensor, valueAndGrad } from "cotangent";
import { decodeNpy, encodeNpy } from "cotangent/io";
import { applyUpdates, sgd } from "cotangent/optim";
import { primitives } from "cotangent/registry";
import { webgpu } from "cotangent/webgpu";

const x = tensor([1, 2]);
const optimizer = sgd(0.5);
const [value, grads] = jit(valueAndGrad(sum))(x);
const [updates] = optimizer.update(grads, optimizer.init(x), x);

const a = random.uniform(random.key(0), [384, 384]);
setThreads(1);
const alone = a.matmul(a);
setThreads(2);

// Workers help without ever being waited for, so only the board in shared memory shows that one has started.
// A worker that has nothing to do sleeps on it, and `notify` counts the sleepers that it wakes.
const { store, notify } = Atomics;
let board;
Atomics.store = (array, ...rest) => {
  board = array;
  return store(array, ...rest);
};
let hasWorker = false;
let agrees = true;
for (let attempt = 0; attempt < 200 && !hasWorker; attempt++) {
  agrees &&= a.matmul(a).equal(alone).all().item() === 1;
  await new Promise((resolve) => setTimeout(resolve, 50));
  hasWorker = board !== undefined && notify(board, 0) > 0;
}
agrees &&= a.matmul(a).equal(alone).all().item() === 1;

console.log(
  JSON.stringify({
    second: grad(grad(sin))(1).item(),
    value: value.item(),
    stepped: applyUpdates(x, updates).toArray(),
    spectrum: fft.rfft(x).toArray(),
    file: decodeNpy(encodeNpy(x)).toArray(),
    oneRegistry: primitives().some(({ name }) => name === "Fft"),
    webgpu: typeof webgpu,
    threads: getThreads(),
    hasWorker,
    agrees,
  }),
);
