/** Variables, and everything that assigns. */

import type * as t from "@babel/types";
import { type Code, js, quoted, sequence } from "./code.js";
import { changed, isElement, type Member, withParts } from "./members.js";
import { bare, held, isMember, type Node, spanOf, variablesOf } from "./syntax.js";
import type { Rules, Writer } from "./writer.js";

/** The activation that declared a variable, if a branch may have assigned it. */
function ownerOf(name: Node, writer: Writer): string | undefined {
  const variable = writer.variableOf(name);
  return variable?.isAssigned ? writer.form.activations.get(variable.owner) : undefined;
}

/** What tells the runtime that a pattern's variables are about to be assigned. */
export function notices(pattern: Node, writer: Writer): Code[] {
  if (!writer.form.isTracing) return [];
  const value = `${writer.source.prefix}v`;
  return variablesOf(pattern).map((node) => {
    const [owner, { name }] = [ownerOf(node, writer), node];
    const access = owner
      ? [owner, `${writer.variableOf(node)?.isShared}`, `() => ${name}`, `${value} => ${name} = ${value}`]
      : [];
    return writer.runtime(node, "assigning", writer.site(node), ...access);
  });
}

function store(target: Member, value: Node, writer: Writer): Code {
  if (!isElement(target)) return js`${changed(target, writer)} = ${writer.emit(value)}`;
  return writer.holding([target.object, target.property, value], (values) => {
    const [list, index, given] = values.map((each) => writer.emit(each));
    const site = writer.site(target);
    const [key, kept] = [
      writer.runtime(target, "key", index, site),
      writer.runtime(target, "stored", list, index, given, site),
    ];
    const careful = sequence(js`(${list})[${key}] = ${kept}`, given);
    // A NaN must replace any tensor that the element holds.
    return writer.form.isTracing
      ? careful
      : js`${writer.areNumbers(values.slice(1)) ?? "true"} && ${given} === ${given} ? (${list})[${index}] = ${given} : ${careful}`;
  });
}

function assignment(left: Node, value: Node, writer: Writer): Code {
  const target = bare(left);
  if (isMember(target)) return store(target, value, writer);
  // In parentheses, a variable would not name the function that it is given.
  const name = left.type === "ParenthesizedExpression" ? sequence(spanOf(target)) : spanOf(target);
  const pattern = target.type === "Identifier" && !target.typeAnnotation ? name : writer.emit(target);
  const code = js`${pattern} = ${source(target, value, writer)}`;
  const before = notices(target, writer);
  return before.length > 0 ? sequence(...before, code) : code;
}

const source = (pattern: Node, value: Node, writer: Writer): Code =>
  pattern.type === "ArrayPattern" ? writer.converted(value, "iterated") : writer.emit(value);

/** Gives `use` a target that can be read and then written, with its parts evaluated once. */
function withTarget(left: Node, writer: Writer, use: (target: t.Expression) => Code): Code {
  const target = bare(left);
  return isMember(target) ? withParts(target, writer, use) : sequence(use(target as t.Expression));
}

const keyed = (node: t.ObjectProperty, writer: Writer): Code =>
  writer.copy(node, (child) => (child === node.key && node.computed ? writer.converted(child, "key") : undefined));

export const assignments: Rules = {
  Identifier: (node, writer) =>
    ownerOf(node, writer) && !writer.source.scopes.targets.has(node)
      ? writer.runtime(node, "live", spanOf(node))
      : undefined,

  ObjectProperty(node, writer) {
    const { shorthand, value } = node;
    const isRead = shorthand && value.type === "Identifier" && !writer.source.scopes.targets.has(value);
    return isRead && ownerOf(value, writer) ? js`[${quoted(value.name)}]: ${writer.emit(value)}` : keyed(node, writer);
  },

  VariableDeclaration: (node, writer) =>
    writer.copy(node, (child) => {
      const { id, init } = child as t.VariableDeclarator;
      if (!init) return undefined;
      const before = node.kind === "var" ? notices(id, writer) : [];
      const code = writer.copy(child, (part) => (part === init ? source(id, init, writer) : undefined));
      return before.length > 0 ? js`${writer.source.prefix}v = ${sequence(...before)}, ${code}` : code;
    }),

  AssignmentExpression(node, writer) {
    const { left, right } = node;
    if (node.operator === "=") return assignment(left, right, writer);
    const operator = node.operator.slice(0, -1);
    return withTarget(left, writer, (target) =>
      ["&&", "||", "??"].includes(operator)
        ? writer.emit({
            ...node,
            type: "LogicalExpression",
            operator,
            left: target,
            right: { ...node, operator: "=", left: target },
          } as Node)
        : assignment(target, { ...node, type: "BinaryExpression", operator, left: target } as Node, writer),
    );
  },

  UpdateExpression: (node, writer) =>
    withTarget(node.argument, writer, (target) =>
      writer.withTemporary((before) =>
        writer.withTemporary((after) => {
          const general = sequence(
            js`${before} = ${writer.runtime(node, "numeric", before)}`,
            js`${after} = ${writer.runtime(node, "stepped", before, node.operator === "++" ? "1" : "-1")}`,
          );
          const native = `(${after} = ${before}, ${before} = ${after}${node.operator})`;
          return sequence(
            js`${before} = ${writer.emit(target)}`,
            writer.form.isTracing ? general : js`typeof ${before} === "number" ? ${native} : ${general}`,
            assignment(target, held(after), writer),
            node.prefix ? after : before,
          );
        }),
      ),
    ),
};
