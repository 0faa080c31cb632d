import { definePrimitive } from "cotangent/registry";

/** A pattern as lines of text, with an x for each entry. */
export function drawn({ shape: [height, width], rows, columns }) {
  const lines = Array.from({ length: height }, () => Array(width).fill("."));
  for (const [k, row] of rows.entries()) lines[row][columns[k]] = "x";
  return lines.map((line) => line.join("")).join(" ");
}

/** The five-point Laplacian, with zeros outside the grid. */
export function stencil(u) {
  const p = u.pad([
    [1, 1],
    [1, 1],
  ]);
  const neighbours = [
    p.slice([0, -2], [1, -1]),
    p.slice([2, null], [1, -1]),
    p.slice([1, -1], [0, -2]),
    p.slice([1, -1], [2, null]),
  ];
  return neighbours.reduce((total, each) => total.sub(each), u.mul(4));
}

let declared = 0;

/** A cube as a primitive of the user's, with only the rules that are named. */
export function cubeWith(...rules) {
  const slope = (t, x) => [t.mul(x.square()).mul(3)];
  const all = {
    forward: ([t], { inputs: [x] }) => slope(t, x),
    backward:
      ({ inputs: [x] }) =>
      ([t]) =>
        slope(t, x),
  };
  const cube = definePrimitive({
    name: `Cube${declared++}${rules}`,
    shape: ([x]) => [x],
    compute: ([x]) => [x.map((value) => value ** 3)],
    saves: { inputs: [0] },
    batch: (inputs) => cube.apply(inputs),
    ...Object.fromEntries(rules.map((rule) => [rule, all[rule]])),
  });
  return (x) => cube.apply([x])[0];
}
