/** Builds functions statement by statement, and encodes them as a WebAssembly module. */

import { add, type Code, code, I32, type Int, i32, lt, unsigned, type WasmType } from "./instructions.js";
import { External, Op, Section } from "./opcodes.js";

/** Reads as `local.get`; `Func.set` assigns to it. */
export type Local = readonly [Op.localGet, Code];

const HEADER = [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
const EMPTY_BLOCK = 0x40;
const FUNCTION_TYPE = 0x60;
export const MAX_PAGES = 65536;

function flatten(source: Code, bytes: number[] = []): number[] {
  for (let i = 0; i < source.length; i++) {
    const item = source[i];
    if (typeof item === "number") bytes.push(item);
    else flatten(item, bytes);
  }
  return bytes;
}

const list = (items: Code): Code => [unsigned(items.length), items];
const text = (value: string): Code => list([...value].map((letter) => letter.charCodeAt(0)));

/** Bytes in runs that are flat already. Only their lengths are read until the module is joined. */
type Runs = readonly (readonly number[])[];

const lengthOf = (runs: Runs): number => runs.reduce((total, run) => total + run.length, 0);
const sized = (runs: Runs): Runs => [flatten(unsigned(lengthOf(runs))), ...runs];
const section = (id: number, entries: Code): Runs => [[id], ...sized([flatten(list(entries))])];

export class Func {
  readonly params: readonly Local[];
  private readonly locals: WasmType[] = [];
  // Flattened as they arrive, so that the nested lists die young.
  private readonly prologue: number[] = [];
  private readonly body: number[] = [];
  /** While interleaving: where each statement starts that is in no block opened since. */
  private starts: number[] | null = null;
  private depth = 0;

  constructor(
    readonly module: Assembler,
    paramCount: number,
  ) {
    this.params = Array.from({ length: paramCount }, (_, index): Local => [Op.localGet, unsigned(index)]);
  }

  emit(statement: Code): void {
    if (this.starts && this.depth === 0) this.starts.push(this.body.length);
    flatten(statement, this.body);
  }

  /**
   * Emits the statements of two independent computations in turn. The engine keeps their order, and the processor then has
   * other work while one waits for a result. Neither may leave a value on the operand stack between statements.
   */
  interleave(first: () => void, second: () => void): void {
    const [a, b] = [first, second].map((emit) => {
      const starts: number[] = [];
      [this.starts, this.depth] = [starts, 0];
      emit();
      return starts
        .toReversed()
        .map((start) => this.body.splice(start))
        .reverse();
    });
    this.starts = null;
    for (let i = 0; i < Math.max(a.length, b.length); i++) this.emit([a[i] ?? [], b[i] ?? []]);
  }

  private block(opening: Code, body: () => void): void {
    this.emit(opening);
    this.depth++;
    body();
    this.emit([Op.end]);
    this.depth--;
  }

  set(local: Local, value: Int): void {
    this.emit([code(value), Op.localSet, local[1]]);
  }

  private declare(type: WasmType): Local {
    return [Op.localGet, unsigned(this.params.length + this.locals.push(type) - 1)];
  }

  /** A new variable. Without a value it takes the top of the operand stack. */
  local(type: WasmType, value: Int = []): Local {
    const local = this.declare(type);
    this.set(local, value);
    return local;
  }

  /** An i32 computed once. */
  once(value: Int): Int {
    return typeof value === "number" ? value : this.local(I32, value);
  }

  /** A variable computed on entry to the function, outside every loop. */
  hoisted(type: WasmType, value: Code): Local {
    const local = this.declare(type);
    flatten([value, Op.localSet, local[1]], this.prologue);
    return local;
  }

  if(condition: Int, onTrue: () => void, onFalse?: () => void): void {
    if (typeof condition === "number") {
      (condition ? onTrue : onFalse)?.();
      return;
    }
    this.block([condition, Op.if, EMPTY_BLOCK], () => {
      onTrue();
      if (onFalse) this.emit([Op.else]);
      onFalse?.();
    });
  }

  /** Runs `body`, and again for as long as the condition that it returns holds. */
  repeat(body: () => Int): void {
    this.block([Op.loop, EMPTY_BLOCK], () => this.emit([code(body()), Op.brIf, 0]));
  }

  while(condition: Int, body: () => void): void {
    this.if(condition, () =>
      this.repeat(() => {
        body();
        return condition;
      }),
    );
  }

  for(from: Int, to: Int, step: Int, body: (index: Int) => void): void {
    if (typeof from === "number" && typeof to === "number" && typeof step === "number" && from + step >= to) {
      if (from < to) body(from);
      return;
    }
    const index = this.local(I32, from);
    this.while(lt(index, this.once(to)), () => {
      body(index);
      this.set(index, add(index, step));
    });
  }

  /** Runs the case numbered `selector`, which must exist. */
  switch(selector: Code, cases: readonly Code[]): void {
    this.emit(cases.map(() => [Op.block, EMPTY_BLOCK]));
    this.emit([selector, Op.brTable, list(cases.map((_, depth) => unsigned(depth))), 0]);
    for (const body of cases) this.emit([Op.end, body, Op.return]);
  }

  /** Adds `amount` to the i32 at `address`. */
  increment(address: Int, amount: Int): void {
    this.emit(i32.store(address, add(i32.load(address), amount)));
  }

  encode(): Runs {
    return sized([flatten(list(this.locals.map((type) => [1, type]))), this.prologue, this.body, [Op.end]]);
  }
}

/** Emits a call. */
export type Callable = (...args: Int[]) => Code;

export const ints = (count: number): WasmType[] => Array<WasmType>(count).fill(I32);

export class Assembler {
  private readonly signatures: Code[] = [];
  private readonly imports: Code[] = [];
  private readonly functions: { index: number; func: Func }[] = [];
  private readonly exports: Code[] = [];
  private readonly indices = new Map<string, number>();

  private declare(name: string, params: readonly WasmType[], results: readonly WasmType[]): number {
    this.indices.set(name, this.signatures.length);
    return this.signatures.push([FUNCTION_TYPE, list(params), list(results)]) - 1;
  }

  private callable(index: number): Callable {
    return (...args) => [args.map(code), Op.call, unsigned(index)];
  }

  importMemory(shared: boolean): void {
    this.imports.push([text("env"), text("memory"), External.memory, shared ? 3 : 1, 1, unsigned(MAX_PAGES)]);
  }

  /** Imports come before every `define`. */
  importFunction(name: string, params: readonly WasmType[]): Callable {
    const index = this.declare(name, params, []);
    this.imports.push([text("env"), text(name), External.function, unsigned(index)]);
    return this.callable(index);
  }

  /** Builds the function on the first use of `name` in this module; later uses share it. */
  define(name: string, params: readonly WasmType[], results: readonly WasmType[], build: (f: Func) => void): Callable {
    let index = this.indices.get(name);
    if (index === undefined) {
      index = this.declare(name, params, results);
      const func = new Func(this, params.length);
      this.functions.push({ index, func });
      build(func);
    }
    return this.callable(index);
  }

  export(name: string, params: readonly WasmType[], results: readonly WasmType[], build: (f: Func) => void): void {
    this.define(name, params, results, build);
    this.exports.push([text(name), External.function, unsigned(this.indices.get(name) as number)]);
  }

  encode(): Uint8Array<ArrayBuffer> {
    const { functions } = this;
    const signatureIndices = functions.map(({ index }) => unsigned(index));
    const runs = [
      HEADER,
      ...section(Section.type, this.signatures),
      ...section(Section.import, this.imports),
      ...section(Section.function, signatureIndices),
      ...section(Section.export, this.exports),
      [Section.code],
      ...sized([flatten(unsigned(functions.length)), ...functions.flatMap(({ func }) => func.encode())]),
    ];
    const bytes = new Uint8Array(lengthOf(runs));
    let at = 0;
    for (const run of runs) {
      bytes.set(run, at);
      at += run.length;
    }
    return bytes;
  }
}
