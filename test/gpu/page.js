// Runs in the browser.
import * as ct from "cotangent";
import { toCpu, webgpu } from "cotangent/webgpu";

/** Fits a small network to a product of two features, and gives the first and last losses. */
async function train(device) {
  const keys = ct.random.split(ct.random.key(0), 3);
  const x = ct.random.normal(keys[0], [512, 32]).to(device);
  const y = x.slice(null, [0, 1]).mul(x.slice(null, [1, 2]));
  const loss = ([hidden, out]) => x.matmul(hidden).relu().matmul(out).sub(y).square().mean();
  const step = ct.jit((params) => {
    const [value, grads] = ct.valueAndGrad(loss)(params);
    return [value, params.map((w, i) => w.sub(grads[i].mul(0.1)))];
  });
  let params = [ct.random.normal(keys[1], [32, 128]), ct.random.normal(keys[2], [128, 1])];
  params = params.map((w) => w.mul(0.1).to(device));
  const losses = [];
  for (let i = 0; i < 60; i++) [losses[i], params] = step(params);
  const [first, last] = await toCpu([losses[0], losses.at(-1)]);
  return { device: params[0].device.name, first: first.item(), last: last.item() };
}

export async function run() {
  const device = await webgpu();
  const results = { isolated: crossOriginIsolated, cpu: await train("cpu"), gpu: await train(device) };
  const edges = [ct.tanh(ct.tensor([100, NaN], { device })), ct.pow(ct.tensor([-2], { device }), 3)];

  let count = ct.zeros([65_536], { device });
  for (let i = 0; i < 600; i++) count = count.add(1);
  const counted = { value: (await count.read())[0], peak: device.memory().peak };

  const values = [...(await ct.concat(edges).read())];
  device.gpuDevice.destroy();
  const lost = await count.read().catch((error) => error.message);
  const renewed = [
    ...(await ct
      .ones([1], { device: await webgpu() })
      .neg()
      .read()),
  ];
  return { ...results, values, counted, lost, renewed };
}
