import { definePrimitive, primitives } from "cotangent/registry";

/** The sine, as a primitive that counts how often it is computed. Its rules do not call it. */
export function countingSine() {
  const counter = { calls: 0, sin: (x) => primitive.apply([x])[0] };
  const primitive = definePrimitive({
    name: `CountingSine${primitives().length}`,
    shape: ([x]) => [x],
    compute([x]) {
      counter.calls++;
      return [x.map(Math.sin)];
    },
    saves: { inputs: [0] },
    backward:
      ({ inputs: [x] }) =>
      ([cotangent]) => [cotangent.mul(x.cos())],
    forward: ([tangent], { inputs: [x] }) => [tangent.mul(x.cos())],
    batch: ([x]) => [counter.sin(x)],
  });
  return counter;
}
