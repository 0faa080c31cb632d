import type { Expr, ScalarType } from "../expr.js";
import { Assembler } from "./assembler.js";
import { F64, f64x2, type WasmType } from "./instructions.js";
import { Lanes } from "./lanes.js";

export type ScalarKernel = (...args: number[]) => number;

/** `body` as a function of numbers, with no trip through memory. It gives the bits that a vector lane gives. */
export function compileScalar(body: (...args: Expr[]) => Expr, types: readonly ScalarType[]): ScalarKernel {
  const module = new Assembler();
  module.export(
    "run",
    types.map((): WasmType => F64),
    [F64],
    (f) => {
      const lanes = new Lanes(f, 2);
      const params = f.params.map((param) => lanes.vector("f64", () => f64x2.splat(param)));
      const result = lanes.apply(
        (...args) => body(...args.map((arg, index) => arg.to(types[index]))).to("f64"),
        ...params,
      );
      f.emit(f64x2.lane(result.parts[0], 0));
    },
  );
  return new WebAssembly.Instance(new WebAssembly.Module(module.encode())).exports.run as ScalarKernel;
}
