/** What numbers become when nothing gives them a dtype. */

import { checkSurplus } from "./checks.js";
import { show } from "./show.js";

/** `jit` keys its programs by this. */
export const defaults: { float: "float32" | "float64"; areArraysWeak: boolean } = {
  float: "float32",
  areArraysWeak: false,
};

/**
 * Sets the dtype of arrays of numbers, of `zeros`, `linspace`, `random.normal` and the like, and of integers that turn into
 * floats. It starts as float32. Tensors that exist keep their dtypes, and `jit` compiles anew for each setting.
 * @group Tensors
 * @example
 * ```ts
 * import { setDefaultFloat, tensor } from "cotangent";
 *
 * setDefaultFloat("float64");
 * console.log(tensor([0.1])); // Tensor float64[1] [0.1]
 * setDefaultFloat("float32");
 * ```
 */
export function setDefaultFloat(dtype: "float32" | "float64"): void {
  checkSurplus("setDefaultFloat", arguments, 1);
  if (dtype !== "float32" && dtype !== "float64")
    throw new TypeError(`setDefaultFloat: the dtype is ${show(dtype)}; give "float32" or "float64"`);
  defaults.float = dtype;
}

/**
 * What {@link setDefaultFloat} last set.
 * @group Tensors
 */
export function getDefaultFloat(): "float32" | "float64" {
  checkSurplus("getDefaultFloat", arguments, 0);
  return defaults.float;
}

/** While `run` runs, an array of numbers that an operation is given counts as bare numbers do: as float64, unless it meets a tensor. */
export function withWeakArrays<T>(run: () => T): T {
  const before = defaults.areArraysWeak;
  defaults.areArraysWeak = true;
  try {
    return run();
  } finally {
    defaults.areArraysWeak = before;
  }
}
