/** Operators, and the literals that convert or make something. */

import type * as t from "@babel/types";
import { type Code, js, sequence } from "./code.js";
import { callee, deletion } from "./members.js";
import { bare, held, isMember, isPlain, type Node, spanOf } from "./syntax.js";
import type { Rules, Writer } from "./writer.js";

const BINARY: Record<string, string> = {
  ...{ "+": "add", "-": "sub", "*": "mul", "/": "div", "%": "rem", "**": "pow" },
  ...{ "<": "lt", "<=": "le", ">": "gt", ">=": "ge", "===": "same", "!==": "notSame", "==": "alike", "!=": "notAlike" },
  ...{ "&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "sar", ">>>": "shr" },
};
const UNARY: Record<string, string> = { "-": "neg", "+": "plus", "~": "invert", "!": "not", typeof: "typeOf" };

type Finish = (code: Code) => Code;

function step(node: t.BinaryExpression, left: Node, writer: Writer, finish?: Finish): Code {
  const { operator, right } = node;
  return writer.guarded(node, BINARY[operator], [left, right], (a, b) => js`${a} ${operator} ${b}`, finish);
}

/** A long sum becomes a sequence, since parsers cannot nest thousands of parentheses. */
function chain(node: t.BinaryExpression, writer: Writer, finish?: Finish): Code {
  const links = [node];
  for (let left = bare(node.left); left.type === "BinaryExpression" && !isPlain(left); left = bare(left.left)) {
    if (variablesUnder(left, writer)) break;
    links.push(left);
  }
  const [first, ...rest] = links.reverse();
  if (rest.length === 0) return step(node, node.left, writer, finish);
  return writer.withTemporary((total) =>
    sequence(
      js`${total} = ${step(first, first.left, writer)}`,
      ...rest.map((link) => js`${total} = ${step(link, held(total), writer, link === node ? finish : undefined)}`),
    ),
  );
}

/** The variables of arithmetic in which nothing else runs, so that one test of them does for all of it. Otherwise null. */
function variablesUnder(given: Node, writer: Writer, found: Node[] = []): Node[] | null {
  const node = bare(given);
  if (writer.form.isTracing || writer.isOffPath) return null;
  if (node.type === "BinaryExpression" && BINARY[node.operator])
    return variablesUnder(node.right, writer, found) && variablesUnder(node.left, writer, found);
  if (node.type === "UnaryExpression" && /^[-+~]$/.test(node.operator))
    return variablesUnder(node.argument, writer, found);
  if (node.type === "Held" || writer.variableOf(node)) found.push(node);
  else if (node.type !== "NumericLiteral") return null;
  return found;
}

/** Such arithmetic as it was. Its top may have been made up from an assignment. */
const unchanged = ({ left, operator, right }: t.BinaryExpression): Code => {
  const [a, b] = [left, right].map((node: Node) => sequence(node.type === "Held" ? node.code : spanOf(node)));
  return js`${a} ${operator} ${b}`;
};

/** @param finish Applies to a result that may be a tensor. */
export function binary(node: t.BinaryExpression, writer: Writer, finish?: Finish): Code {
  const isIdentity = /^[=!]==$/.test(node.operator);
  const test = !isIdentity && writer.areNumbers(variablesUnder(node, writer) ?? []);
  if (!test) return chain(node, writer, finish);
  return js`(${test} ? ${unchanged(node)} : ${writer.offPath(() => chain(node, writer, finish))})`;
}

const made = (node: Node, writer: Writer): Code | undefined =>
  writer.form.isTracing ? writer.runtime(node, "born", writer.copy(node)) : undefined;

export const operators: Rules = {
  BinaryExpression(node, writer) {
    if (!isPlain(node)) return binary(node, writer);
    if (node.operator !== "in" || node.left.type === "PrivateName") return undefined;
    return writer.copy(node, (child) => (child === node.left ? writer.converted(child, "key") : undefined));
  },
  UnaryExpression(node, writer) {
    const [{ operator }, operand] = [node, bare(node.argument)];
    if (operator === "delete" && isMember(operand)) return deletion(operand, writer);
    // `typeof` alone may be given a name that does not exist.
    if (!UNARY[operator] || isPlain(operand) || (operator === "typeof" && writer.isGlobal(operand)))
      return js`(${operator} (${writer.emit(node.argument)}))`;
    return writer.guarded(node, UNARY[operator], [node.argument], (value) => js`${operator} ${value}`);
  },
  TemplateLiteral: (node, writer) =>
    writer.copy(node, (child) => (child.type === "TemplateElement" ? undefined : writer.converted(child, "text"))),
  TaggedTemplateExpression: ({ tag, quasi }, writer) => [callee(tag, writer), writer.copy(quasi)],
  SpreadElement: ({ argument }, writer) => ["...", writer.converted(argument, "iterated")],
  ArrayExpression: made,
  ObjectExpression: made,
};
