/** Calls, `new`, and optional chains. */

import type * as t from "@babel/types";
import { type Code, joined, js, quoted } from "./code.js";
import { callee, intact, type Member } from "./members.js";
import { bare, contains, isMember, isPlain, type Node } from "./syntax.js";
import type { Rules, Writer } from "./writer.js";

/** The last link of `a.f?.()` has its function held apart from its receiver. */
type Call = (t.CallExpression | t.NewExpression) & { readonly receiver?: Node };
type Link = t.OptionalMemberExpression | t.OptionalCallExpression;

/** In the plain form, only calls by these names look for tensors. The tracing form knows built-in functions under any name. */
const NUMERIC = new Set([
  ...Object.getOwnPropertyNames(Math),
  ..."f16round Number String Boolean parseFloat parseInt isNaN isFinite isInteger isSafeInteger".split(" "),
]);
const MOST_NAME = 80;

const rootOf = (node: Node): Node => (isMember(node) ? rootOf(bare(node.object)) : node);

/** Bundlers and the engine know these by their text. */
function isSpecial(node: Call, writer: Writer): boolean {
  const target = bare(node.callee);
  return (
    target.type === "OptionalMemberExpression" ||
    /^(Super|Import|MetaProperty)$/.test(rootOf(target).type) ||
    writer.isGlobal(rootOf(target), /^(require|eval)$/) ||
    writer.source.scopes.dynamic.has(target) ||
    (node.type === "NewExpression" &&
      contains(node, (each) => each.type === "MetaProperty" && each.meta.name === "import"))
  );
}

const listed = (nodes: readonly Node[], writer: Writer): Code => joined(nodes.map((node) => writer.emit(node)));

const native = (node: Call, writer: Writer): Code =>
  js`${callee(node.callee, writer)}(${listed(node.arguments, writer)})`;

/** The runtime's `name`, given what comes before the arguments. */
function dispatched(node: Call, writer: Writer, name: string, ...first: Code[]): Code {
  const { start, end } = node.callee.type === ("Held" as string) ? node : node.callee;
  const text = writer.source.lines.source.slice(start as number, end as number).slice(-MOST_NAME);
  const at = isMember(node.callee) && !node.callee.computed ? node.callee.property : node;
  return writer.runtime(at, name, ...first, js`[${listed(node.arguments, writer)}]`, quoted(text), writer.site(node));
}

function throughRuntime(node: Call, writer: Writer): Code {
  const target = bare(node.callee);
  if (!isMember(target))
    return dispatched(
      node,
      writer,
      "call",
      node.receiver ? writer.emit(node.receiver) : "void 0",
      writer.emit(node.callee),
    );
  return writer.holding([target.object], ([object]) =>
    dispatched(node, writer, "call", writer.emit(object), writer.emit({ ...target, object } as Member)),
  );
}

function plainCall(node: Call, writer: Writer): Code {
  const target = bare(node.callee);
  const isOfMath = (each: Node): boolean => isMember(each) && writer.isGlobal(rootOf(each), /^(Math|Number)$/);
  const method = isMember(target) && !target.computed ? (target.property as t.Identifier).name : null;
  const isNumeric =
    target.type === "Identifier"
      ? NUMERIC.has(target.name)
      : method !== null && writer.isGlobal((target as Member).object, method === "is" ? /^Object$/ : /^(Math|Number)$/);
  const isPassed = node.arguments.some(
    (each) => isOfMath(each) && /^[a-z]/.test(((each as Member).property as t.Identifier).name),
  );
  if (method === "sort" || method === "toSorted" || (!isNumeric && (isOfMath(target) || isPassed)))
    return throughRuntime(node, writer);
  if (!isNumeric || node.arguments.every(isPlain)) return native(node, writer);
  if (node.arguments.some(({ type }) => type === "SpreadElement")) return throughRuntime(node, writer);
  const kept = writer.variableOf(target)?.isAssigned ? [target] : [];
  return writer.holding([...kept, ...node.arguments], (values) => {
    const call = {
      ...node,
      callee: kept.length > 0 ? values[0] : target,
      arguments: values.slice(kept.length),
    } as Call;
    const test = writer.areNumbers(call.arguments.filter((_, i) => !isPlain(node.arguments[i]))) as Code;
    // A function of the user's may have such a name, and take objects.
    const others = call.arguments.map((value) => js`!${writer.runtime(node, "isTensor", writer.emit(value))}`);
    const isFine = method ? test : js`${test} || ${joined(others, " && ")}`;
    return js`${isFine} ? ${native(call, writer)} : ${throughRuntime(call, writer)}`;
  });
}

/** An optional chain as tests, so that its links are ordinary members and calls. */
function unchained(node: Link, writer: Writer): Code {
  const links: Link[] = [];
  let base: Node = node;
  for (
    ;
    /^(Optional|TSNonNull)/.test(base.type);
    base = "object" in base ? base.object : "callee" in base ? base.callee : (base as t.TSNonNullExpression).expression
  )
    if (base.type !== "TSNonNullExpression") links.unshift(base as Link);
  const isNative = (link: Link): boolean =>
    link.type === "OptionalCallExpression" && link.optional && !writer.form.isTracing;
  if (links.some(isNative) || rootOf(bare(base)).type === "Super" || bare(base).type === "OptionalMemberExpression")
    return intact(node, writer);

  const from = (i: number, value: Node, receiver?: Node): Code => {
    if (i === links.length) return writer.emit(value);
    const link = links[i];
    const go = (known: Node): Code =>
      from(
        i + 1,
        (isMember(link)
          ? { ...link, type: "MemberExpression", object: known }
          : { ...link, type: "CallExpression", callee: known, receiver }) as Node,
      );
    if (!link.optional) return go(value);
    const member = bare(value);
    if (!isMember(link) && isMember(member) && !receiver)
      return writer.holding([member.object], ([object]) => from(i, { ...member, object } as Member, object), true);
    return writer.holding(
      [value],
      ([known]) => js`${writer.emit(known)} === null || ${writer.emit(known)} === void 0 ? void 0 : ${go(known)}`,
      true,
    );
  };
  return from(0, base);
}

export const calls: Rules = {
  CallExpression(node, writer) {
    // The comments in `import(...)` are for bundlers.
    if (node.callee.type === "Import") return undefined;
    if (isSpecial(node, writer)) return native(node, writer);
    if (writer.form.isTracing) return throughRuntime(node, writer);
    return writer.form.isSingle ? writer.eitherForm(node) : plainCall(node, writer);
  },
  NewExpression(node, writer) {
    if (isSpecial(node, writer)) return undefined;
    if (writer.form.isTracing) return dispatched(node, writer, "construct", writer.emit(node.callee));
    return writer.form.isSingle ? writer.eitherForm(node) : undefined;
  },
  OptionalMemberExpression: unchained,
  OptionalCallExpression: unchained,
};
