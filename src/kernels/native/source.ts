/** Renders the loop IR's functions as a C file. */

import { type Call, type Callable, type Func, Module, type Signature, type Statement } from "../ir/builder.js";
import type { Type } from "../ir/code.js";
import { Expressions, prelude, typeName } from "./expressions.js";
import type { Processor } from "./processors.js";
import { COMMON_FUNCTIONS, RUNTIME_INTERFACE } from "./runtime-source.js";

const resultName = ({ index, results }: Signature): string =>
  results.length > 1 ? `struct results${index}` : results.length === 1 ? typeName(results[0]) : "void";

const declared = (types: readonly Type[], first = 0): string[] =>
  types.map((type, i) => `${typeName(type)} v${first + i}`);

export class CModule extends Module {
  private readonly expressions: Expressions;
  private readonly lines: string[];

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
    this.lines = [prelude(processor.target.vectorBytes), RUNTIME_INTERFACE, "static const long zeros[8];"];
    if (hasRuntime) this.lines.push("const struct runtime*runtime;Task run_task;");
  }

  override defineCommon(name: string, params: readonly Type[], build: (f: Func) => void): Callable {
    return this.hasRuntime ? this.import(name, params) : this.define(name, params, [], build, name);
  }

  protected addImport(name: string, { index }: Signature): void {
    const common = COMMON_FUNCTIONS.indexOf(name);
    const callee = common >= 0 ? `common[${common}](` : name === "parallel" ? "parallel(run_task," : `${name}(`;
    this.lines.push(`#define f${index}(...) runtime->${callee}__VA_ARGS__)`);
  }

  protected addFunction({ signature, params, locals, prologue, body }: Func, exportedAs?: string): void {
    const { index, results } = signature;
    const name = exportedAs ? `run_${exportedAs}` : `f${index}`;
    if (results.length > 1) this.lines.push(`${resultName(signature)}{${declared(results).join(";")};};`);
    this.lines.push(
      `${exportedAs ? "" : "static "}__attribute__((noinline)) ${resultName(signature)} ${name}(${declared(signature.params)}){`,
      `${declared(locals.slice(params.length), params.length).join(";")};`,
    );
    this.block(prologue, signature);
    this.block(body, signature);
    this.lines.push("}");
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

  text(): string {
    return this.lines.join("\n");
  }
}
