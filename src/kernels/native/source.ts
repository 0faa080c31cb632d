/** Renders the loop IR's functions as a C file. */

import { type Call, type Callable, type Func, Module, type Signature, type Statement } from "../ir/builder.js";
import type { Type } from "../ir/code.js";
import { Expressions, prelude, typeName } from "./expressions.js";
import type { Processor } from "./processors.js";
import { COMMON_FUNCTIONS, RUNTIME_INTERFACE } from "./runtime-source.js";

/** About a tenth of a second of compiling. */
const LEAST_FILE_BYTES = 45_000;

const resultName = ({ index, results }: Signature): string =>
  results.length > 1 ? `struct results${index}` : results.length === 1 ? typeName(results[0]) : "void";

const declared = (types: readonly Type[], first = 0): string[] =>
  types.map((type, i) => `${typeName(type)} v${first + i}`);

export class CModule extends Module {
  private readonly expressions: Expressions;
  /** What every file needs. */
  private readonly declarations: string[];
  private readonly functions: string[] = [];
  /** Of the function that is being rendered. */
  private lines: string[] = [];

  /**
   * @param fuses Whether `mulAdd` rounds once.
   * @param hasRuntime Whether it will be loaded by the runtime, which has the common functions.
   */
  constructor(
    processor: Processor,
    fuses: boolean,
    private readonly hasRuntime = true,
  ) {
    super(processor.target);
    this.expressions = new Expressions(processor, fuses);
    this.declarations = [prelude(processor.target.vectorBytes), RUNTIME_INTERFACE, "static const long zeros[8];"];
    if (hasRuntime) this.declarations.push("extern const struct runtime*runtime;Task run_task;");
  }

  override defineCommon(name: string, params: readonly Type[], build: (f: Func) => void): Callable {
    return this.hasRuntime ? this.import(name, params) : this.define(name, params, [], build, name);
  }

  protected addImport(name: string, { index }: Signature): void {
    const common = COMMON_FUNCTIONS.indexOf(name);
    const callee = common >= 0 ? `common[${common}](` : name === "parallel" ? "parallel(run_task," : `${name}(`;
    this.declarations.push(`#define f${index}(...) runtime->${callee}__VA_ARGS__)`);
  }

  protected addFunction({ signature, params, locals, prologue, body }: Func, exportedAs?: string): void {
    const { index, results } = signature;
    const name = exportedAs ? `run_${exportedAs}` : `f${index}`;
    const head = `${resultName(signature)} ${name}(${declared(signature.params)})`;
    if (results.length > 1) this.declarations.push(`${resultName(signature)}{${declared(results).join(";")};};`);
    if (!exportedAs) this.declarations.push(`__attribute__((noinline,visibility("hidden"))) ${head};`);
    this.lines = [`${head}{`, `${declared(locals.slice(params.length), params.length).join(";")};`];
    this.block(prologue, signature);
    this.block(body, signature);
    this.functions.push(`${this.lines.join("\n")}}\n`);
  }

  private block(statements: readonly Statement[], within: Signature): void {
    for (const statement of statements) this.statement(statement, within);
  }

  private call({ callee, args, results }: Call): string {
    const call = `f${callee.index}(${args.map((arg, i) => this.expressions.as(callee.params[i], arg))})`;
    if (results.length < 2) return `${results.map(({ value }) => `v${value}=`)}${call};`;
    return `{${resultName(callee)} r_=${call};${results.map(({ value }, i) => `v${value}=r_.v${i};`).join("")}}`;
  }

  private statement(statement: Statement, within: Signature): void {
    const { expressions, lines } = this;
    switch (statement.op) {
      case "set":
        lines.push(`v${statement.local.value}=${expressions.as(statement.local.type, statement.to)};`);
        break;
      case "call":
        lines.push(this.call(statement));
        break;
      case "if":
        lines.push(`if(${expressions.text(statement.condition)}){`);
        this.block(statement.onTrue, within);
        if (statement.onFalse.length > 0) lines.push("}else{");
        this.block(statement.onFalse, within);
        lines.push("}");
        break;
      case "repeat":
        lines.push("do{");
        this.block(statement.body, within);
        lines.push(`}while(${expressions.text(statement.condition)});`);
        break;
      case "switch":
        lines.push(`switch(${expressions.text(statement.selector)}){`);
        for (const [i, call] of statement.cases.entries()) lines.push(`case ${i}:${this.call(call)}return;`);
        lines.push("}");
        break;
      case "return": {
        const values = statement.results.map((result, i) => expressions.as(within.results[i], result));
        lines.push(values.length > 1 ? `return (${resultName(within)}){${values}};` : `return ${values};`);
        break;
      }
      default:
        lines.push(`${expressions.text(statement)};`);
    }
  }

  /** The functions, dealt out over as many files as repay a process each, up to `most`. */
  files(most = 1): string[] {
    const bytes = this.functions.reduce((total, { length }) => total + length, 0);
    const count = Math.max(1, Math.min(most, Math.floor(bytes / LEAST_FILE_BYTES)));
    const files = Array<string>(count).fill(`${this.declarations.join("\n")}\n`);
    if (this.hasRuntime) files[0] += "const struct runtime*runtime;\n";
    for (const text of this.functions.toSorted((a, b) => b.length - a.length))
      files[files.reduce((least, { length }, i) => (length < files[least].length ? i : least), 0)] += text;
    return files;
  }
}
