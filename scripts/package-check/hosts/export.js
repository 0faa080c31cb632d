// Writes a two-layer network's value and gradient into the folder that is named, with a call and the library's answer to it.
import { writeFileSync } from "node:fs";
import { random, tensor, tree, valueAndGrad, zeros } from "cotangent";
import { exportModule } from "cotangent/export";

const normal = (seed, ...shape) => random.normal(random.key(seed), shape);
const layer = (seed, inputs, outputs) => ({ w: normal(seed, inputs, outputs).mul(0.1), b: zeros([outputs]) });
const f = valueAndGrad(([first, second], x, labels) =>
  x.matmul(first.w).add(first.b).tanh().matmul(second.w).add(second.b).crossEntropy(labels).mean(),
);
const args = [[layer(1, 64, 32), layer(2, 32, 10)], normal(3, 4, 64), tensor([3, 1, 4, 1], { dtype: "int32" })];
const { js, wasm, types } = exportModule(f, args);
const call = `import { instantiate } from "./model.js";
const revive = (_, value) => (value?.data ? globalThis[value.kind].from(value.data) : value);
const args = JSON.parse(${JSON.stringify(JSON.stringify(tree.map((x) => ({ kind: x.data().constructor.name, data: [...x.data()] }), args)))}, revive);
export function call(source) {
  const [loss, [first]] = instantiate(source)(...args);
  return JSON.stringify([loss, ...first.b]);
}`;
for (const [name, contents] of Object.entries({
  "model.js": js,
  "model.wasm": wasm,
  "model.d.ts": types,
  "call.js": call,
}))
  writeFileSync(`${process.argv[2]}/${name}`, contents);
const [loss, [first]] = f(...args);
console.log(JSON.stringify([loss.item(), ...first.b.data()]));
