import type { Compiled } from "../core/compiled.js";
import { CONTENT_KEY } from "../core/key.js";
import type { Scope } from "../core/primitive.js";
import { backendKey, backendOf, isHost } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";
import { compileProgram } from "../jit/lower.js";
import { programKey, simplify } from "../jit/simplify.js";
import { BoundedCache } from "../kernels/cache.js";
import type { Backend } from "../kernels/device.js";
import { type ClosedProgram, type Program, replay, rescopeProgram } from "./program.js";

/** Shared by content, so that a function that must be staged again need not be compiled again. */
const executables = new BoundedCache<string, Compiled>(64);

/** A program as the parameter of a primitive. */
export class Subprogram {
  private simple: Program | undefined;
  private key: string | undefined;
  private last: { backend: Backend; compiled: Compiled } | undefined;
  /** The programs of its derivatives and batched forms. */
  readonly derived = new BoundedCache<string, Derived>(16);

  /** Where it moves tensors to, if it does. All of it then runs there. */
  readonly target: Backend | undefined;

  constructor(readonly program: Program) {
    for (const { primitive, params } of program.equations)
      if (primitive.movesTo && (!this.target || isHost(this.target))) this.target = primitive.movesTo(params);
  }

  /** Runs it operation by operation, under the active transforms. */
  readonly call = (inputs: readonly Tensor[]): Tensor[] => replay(this.program, inputs);

  get simplified(): Program {
    this.simple ??= simplify(this.program).program;
    return this.simple;
  }

  get [CONTENT_KEY](): string {
    this.key ??= programKey(this.simplified);
    return this.key;
  }

  rescoped(scope: Scope): Subprogram {
    const program = rescopeProgram(this.program, scope);
    return program === this.program ? this : new Subprogram(program);
  }

  /** Runs it compiled, on real values. */
  execute(name: string, inputs: readonly Tensor[]): Tensor[] {
    const backend = backendOf(inputs, name, this.target);
    if (this.last?.backend !== backend) {
      const key = backendKey(backend) + this[CONTENT_KEY];
      this.last = {
        backend,
        compiled: executables.get(key) ?? executables.set(key, compileProgram(name, this.simplified, backend)),
      };
    }
    return this.last.compiled.run(inputs);
  }
}

export function rescopeBody<Params extends { readonly body: Subprogram }>(params: Params, scope: Scope): Params {
  const body = params.body.rescoped(scope);
  return body === params.body ? params : { ...params, body };
}

interface Derived extends Pick<ClosedProgram, "captured"> {
  readonly body: Subprogram;
  /** Which results are not null. The program has only those. */
  readonly present: readonly boolean[];
}
