import { tensor, tree } from "cotangent";
import { exportModule } from "cotangent/export";

export const instantiatorOf = ({ js }) => new Function(js.replace("export function", "return function"))();

/** The function of an exported module. */
export function exported(f, ...examples) {
  const files = exportModule(f, examples);
  return instantiatorOf(files)(files.wasm);
}

/** A tree of tensors, as an exported function takes and gives it. */
export const flat = (tensors) =>
  tree.map((x) => (typeof x === "number" ? x : x.data().length === 1 && x.ndim === 0 ? x.item() : x.data()), tensors);

/** A transform like `jit`, through a module. */
export const throughModule =
  (f) =>
  (...args) => {
    let types;
    const noting = (...given) => (types = f(...given));
    const results = exported(noting, ...args)(...flat(args));
    const [values, structure] = tree.flatten(results);
    const tensors = tree.leaves(types).map(({ shape, dtype }, i) => tensor(values[i].data(), { shape, dtype }));
    return tree.unflatten(structure, tensors);
  };
