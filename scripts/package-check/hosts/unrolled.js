// More code than Chromium's main thread compiles at once.
import { grad, jit, linspace } from "cotangent";

let largest = 0;
WebAssembly.Module = new Proxy(WebAssembly.Module, {
  construct(Module, [bytes]) {
    largest = Math.max(largest, bytes.length);
    return new Module(bytes);
  },
});

function f(x) {
  let y = x;
  for (let i = 1; i <= STEPS; i++)
    y = y.add(
      y
        .add(i)
        .sin()
        .mul(y.tanh().mean())
        .mul(1e-4 + 1e-8 * i),
    );
  return y.sum();
}

const STEPS = 6500;
const x = linspace(0, 1, 40, { dtype: "float64" });
console.log(JSON.stringify({ agrees: jit(grad(f))(x).allClose(grad(f)(x)), largest }));
