/**
 * A function is written twice. Its plain form keeps JavaScript's own operators, behind `typeof` tests that the engine folds away.
 * Its tracing form calls the runtime for everything, and can run both branches of a test.
 */

import { type Code, joined, js, type Lines, quoted, sequence, textOf } from "./code.js";
import type { Scopes, Variable } from "./scopes.js";
import { bare, childrenOf, held, isNameless, isPlain, type Node, type Of, spanOf } from "./syntax.js";

/** Gives the code for a node, or nothing to have it copied with its children rewritten. */
export type Rules = { readonly [Type in Node["type"]]?: (node: Of<Type>, writer: Writer) => Code | undefined };

export interface Source {
  readonly name: string;
  readonly lines: Lines;
  readonly scopes: Scopes;
  /** The name of the runtime, with which all other generated names begin. No name in the source does. */
  readonly prefix: string;
  readonly isModule: boolean;
}

export interface Form {
  readonly rules: Rules;
  readonly isTracing: boolean;
  /** The names of the activations of the tracing functions around. */
  readonly activations: ReadonlyMap<Node, string>;
  /** This function's own, if it can fork. */
  readonly activation?: string;
  /** Whether a `return` can be put off until the branches around it have joined. */
  readonly defersReturns?: boolean;
  /** Whether the body is written only once, so that its calls must have the two forms. */
  readonly isSingle?: boolean;
}

/** Operations that are common on strings and booleans, and convert nothing. */
const ON_ANY_TYPE = /^(not|typeOf|same|notSame)$/;

/** Writes one body. */
export class Writer {
  /** The labels of the forked branches around, innermost last. */
  readonly branches: string[] = [];
  isOffPath = false;
  private used = 0;
  private most = 0;

  constructor(
    readonly source: Source,
    public form: Form,
  ) {}

  emit(node: Node): Code {
    if (node.type === "Held") return node.code;
    const rule = this.form.rules[node.type] as ((node: Node, writer: Writer) => Code | undefined) | undefined;
    return rule?.(node, this) ?? this.copy(node);
  }

  /** The node's own text, with `replace` of each child, or else the child rewritten. */
  copy(node: Node, replace?: (child: Node) => Code | undefined): Code {
    let { from, to } = spanOf(node);
    const pieces: Code[] = [];
    for (const child of childrenOf(node)) {
      const { from: start, to: end } = spanOf(child);
      // A child that loses its parentheses must not run into a keyword, as in `return(a.b)()`.
      const gap = (at: number): string =>
        /\w/.test(this.source.lines.source.charAt(at)) && !/^(JSX|TemplateElement)/.test(child.type) ? " " : "";
      pieces.push({ from, to: start }, gap(start - 1), replace?.(child) ?? this.emit(child), gap(end));
      from = end;
    }
    return [pieces, { from, to }];
  }

  /** Says that what follows belongs to the node, in the source map. */
  mark({ start }: Node): Code {
    return typeof start === "number" ? { from: start, to: start } : "";
  }

  /** A call of the runtime. */
  runtime(at: Node, name: string, ...args: Code[]): Code {
    return js`(${this.mark(at)}${this.source.prefix}.${name}(${joined(args)}))`;
  }

  site(node: Node): string {
    const { line, column } = this.source.lines.at(node.start as number);
    return quoted(`${this.source.name}:${line}:${column + 1}`);
  }

  variableOf(node: Node): Variable | null | undefined {
    return this.source.scopes.variables.get(node);
  }

  isGlobal(node: Node, names = /./): boolean {
    return node.type === "Identifier" && this.variableOf(node) === null && names.test(node.name);
  }

  /** A variable that is free while the code of `use` runs. */
  withTemporary(use: (name: string) => Code): Code {
    const name = `${this.source.prefix}${this.used++}`;
    this.most = Math.max(this.most, this.used);
    const code = use(name);
    this.used--;
    return code;
  }

  /** To be written before the body, and asked for after. */
  declarations(): Code {
    const names = Array.from({ length: this.most }, (_, i) => `${this.source.prefix}${i}`);
    return names.length > 0 ? `var ${names.join(", ")};` : "";
  }

  /** Evaluates the nodes once each, in order, and gives `use` nodes that can be read again. */
  holding(nodes: readonly Node[], use: (values: Node[]) => Code, isKept = false): Code {
    const [values, steps]: [Node[], Code[]] = [[], []];
    const next = (): Code => {
      const rest = nodes.slice(values.length);
      if (rest.length === 0) return sequence(...steps, use(values));
      const node = bare(rest[0]);
      // A variable can be read late if nothing runs in between.
      if (
        this.isFixed(node) ||
        (!isKept && rest.every((each) => this.isFixed(bare(each)) || this.variableOf(bare(each))))
      ) {
        values.push(node);
        return next();
      }
      return this.withTemporary((name) => {
        steps.push(js`${name} = ${isNameless(node) ? sequence("0", this.emit(node)) : this.emit(rest[0])}`);
        values.push(held(name));
        return next();
      });
    };
    return next();
  }

  /** Whether every one of the values is a number, or passes another test of its type. Null if that needs no test. */
  areNumbers(values: readonly Node[], test = '=== "number"'): Code | null {
    const names = new Set(
      values
        .filter((value) => !isPlain(value))
        .map((value) => this.emit(value))
        .map((code) => textOf(code, this.source.lines)),
    );
    return names.size > 0 ? [...names].map((name) => `typeof ${name} ${test}`).join(" && ") : null;
  }

  /**
   * `native` of the operands if they are numbers, and otherwise the runtime's operation `name`.
   * @param finish Applies to the runtime's result alone.
   */
  guarded(
    at: Node,
    name: string,
    operands: readonly Node[],
    native: (...operands: Code[]) => Code,
    finish = (code: Code) => code,
  ): Code {
    const general = (nodes: readonly Node[]): Code =>
      finish(this.runtime(at, name, ...nodes.map((node) => this.emit(node))));
    if (this.form.isTracing || this.isOffPath) return general(operands);
    return this.holding(operands, (values) => {
      const unknown = values.filter((_, i) => !isPlain(operands[i]));
      const test = this.areNumbers(unknown, ON_ANY_TYPE.test(name) ? '!== "object"' : undefined);
      const itself = [this.mark(at), native(...values.map((value) => this.emit(value)))];
      return test ? js`${test} ? ${itself} : ${general(values)}` : itself;
    });
  }

  /** Writes what runs only when a test for numbers has failed, and so needs no more of them. */
  offPath(write: () => Code): Code {
    this.isOffPath = true;
    const code = write();
    this.isOffPath = false;
    return code;
  }

  /** An expression in both forms, of which one runs. */
  eitherForm(node: Node): Code {
    const { form } = this;
    const [tracing, plain] = [true, false].map((isTracing) => {
      this.form = { ...form, isTracing, isSingle: false };
      return this.emit(node);
    });
    this.form = form;
    return js`(${this.source.prefix}.frames.top !== null ? ${tracing} : ${plain})`;
  }

  /** The node's value, or the runtime's `name` of it and its site if that is an object. */
  converted(node: Node, name: string, at = node): Code {
    if (isPlain(node)) return this.emit(node);
    if (this.form.isTracing) return this.runtime(at, name, sequence(this.emit(node)), this.site(at));
    return this.holding([node], ([value]) => {
      const code = this.emit(value);
      return js`typeof ${code} === "object" ? ${this.runtime(at, name, code, this.site(at))} : ${code}`;
    });
  }

  private isFixed(node: Node): boolean {
    return /^(Held|(Numeric|String|Boolean|Null|BigInt)Literal)$/.test(node.type);
  }
}
