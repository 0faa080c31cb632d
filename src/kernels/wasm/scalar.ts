import { Lanes } from "../cpu/lanes.js";
import type { Expr, ScalarType } from "../expr.js";
import type { Type } from "../ir/code.js";
import { vector } from "../ir/vectors.js";
import { WasmModule } from "./encoder.js";
import { exportsOf } from "./engine.js";

export type ScalarKernel = (...args: number[]) => number;

/** `body` as a function of numbers, with no trip through memory. It gives the bits that a vector lane gives. */
export function compileScalar(body: (...args: Expr[]) => Expr, types: readonly ScalarType[]): ScalarKernel {
  const module = new WasmModule();
  module.export(
    "run",
    types.map((): Type => "f64"),
    ["f64"],
    (f) => {
      const lanes = new Lanes(f, 2);
      const params = f.params.map((param) => lanes.vector("f64", () => vector.splat(lanes.register("f64"), param)));
      const result = lanes.apply(
        (...args) => body(...args.map((arg, index) => arg.to(types[index]))).to("f64"),
        ...params,
      );
      f.emit({ op: "return", results: [vector.lane("f64", result.parts[0], 0)] });
    },
  );
  return exportsOf(module.encode()).run as ScalarKernel;
}
