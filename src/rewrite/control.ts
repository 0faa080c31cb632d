/** Tests, and the statements around them. */

import type * as t from "@babel/types";
import { notices } from "./assignments.js";
import { type Code, firstCharacter, js, sequence } from "./code.js";
import { binary } from "./operators.js";
import { bare, contains, isPlain, jumpsOut, type Node } from "./syntax.js";
import type { Rules, Writer } from "./writer.js";

const negated = (argument: Node): Node =>
  ({ type: "UnaryExpression", operator: "!", argument, start: argument.start }) as Node;

/** Where only the truth of a value counts, its branches give booleans, between which a select can always choose. */
function forTruth(given: Node, isBranch = false): Node {
  const node = bare(given);
  const branch = (each: Node): t.Expression => forTruth(each, true) as t.Expression;
  if (node.type === "LogicalExpression" && node.operator !== "??")
    return { ...node, left: branch(node.left), right: branch(node.right) };
  if (node.type === "ConditionalExpression")
    return { ...node, consequent: branch(node.consequent), alternate: branch(node.alternate) };
  if (node.type === "UnaryExpression" && node.operator === "!") return negated(forTruth(node.argument));
  if (node.type === "SequenceExpression")
    return {
      ...node,
      expressions: node.expressions.with(-1, forTruth(node.expressions.at(-1) as Node, isBranch) as never),
    };
  return isBranch ? negated(negated(given)) : given;
}

const asTest = (node: Node, writer: Writer): Node => (writer.form.isTracing ? forTruth(node) : node);

/** A test as a value that JavaScript can branch on. */
function decided(given: Node, writer: Writer, at = given): Code {
  const node = bare(given);
  if (writer.form.isTracing || isPlain(node)) return writer.converted(asTest(given, writer), "decide", at);
  if (node.type === "LogicalExpression" && node.operator !== "??")
    return js`((${decided(node.left, writer)}) ${node.operator} (${decided(node.right, writer)}))`;
  if (node.type === "UnaryExpression" && node.operator === "!") return js`(!(${decided(node.argument, writer)}))`;
  return node.type === "BinaryExpression"
    ? binary(node, writer, (result) => writer.runtime(at, "decide", result, writer.site(at)))
    : writer.converted(given, "decide", at);
}

const fork = (test: Node, at: Node, writer: Writer): Code =>
  js`${writer.mark(at)}${writer.form.activation as string}.fork(${sequence(writer.emit(test))}, ${writer.site(at)})`;

/** @param at The test as it was written. */
function choice(test: Node, first: Node, second: Node, at: Node, writer: Writer): Code {
  const arm = (node: Node): Code => sequence(writer.emit(node));
  if (!writer.form.activation || isPlain(test))
    return js`((${decided(test, writer, at)}) ? ${arm(first)} : ${arm(second)})`;
  return writer.withTemporary((ways) =>
    sequence(
      js`${ways} = ${fork(forTruth(test), at, writer)}`,
      js`${ways}.join(${ways}.isFirst ? ${arm(first)} : 0, ${ways}.next() ? ${arm(second)} : 0)`,
    ),
  );
}

const hasReturn = (node: Node): boolean => contains(node, ({ type }) => type === "ReturnStatement");

function forked(node: t.IfStatement, writer: Writer): Code {
  const { branches, form } = writer;
  const onward = branches.length > 0 ? `break ${branches.at(-1)}` : "return";
  const label = `${writer.source.prefix}b${branches.length}`;
  return writer.withTemporary((ways) => {
    const begin = js`${ways} = ${fork(forTruth(node.test), node.test, writer)};`;
    branches.push(label);
    const [first, second] = [node.consequent, node.alternate].map(
      (each) => js`${label}: {${each ? writer.emit(each) : ""}}`,
    );
    branches.pop();
    const end = hasReturn(node) ? ` if (${form.activation}.hasReturned) ${onward};` : "";
    return js`{${begin} if (${ways}.isFirst) ${first} if (${ways}.next()) ${second} ${writer.mark(node)}${ways}.join();${end}}`;
  });
}

const withTest = (node: Node & { test?: Node | null }, writer: Writer): Code =>
  writer.copy(node, (child) => (child === node.test ? decided(child, writer) : undefined));

const overItems = (node: t.ForInStatement | t.ForOfStatement, writer: Writer): Code =>
  writer.copy(node, (child) => {
    if (child !== node.right) return undefined;
    const { left } = node;
    const target = left.type !== "VariableDeclaration" ? left : left.kind === "var" ? left.declarations[0].id : null;
    const list = node.type === "ForOfStatement" ? writer.converted(child, "iterated") : writer.emit(child);
    return sequence(...(target ? notices(target, writer) : []), list);
  });

export const control: Rules = {
  ConditionalExpression: ({ test, consequent, alternate }, writer) => choice(test, consequent, alternate, test, writer),

  /** It may have no parentheses of its own, as in `if (a, b)`. */
  SequenceExpression: ({ expressions }, writer) =>
    sequence(...expressions.map((each, i) => writer.emit(i < expressions.length - 1 ? asTest(each, writer) : each))),

  LogicalExpression(node, writer) {
    const { operator, left, right } = node;
    if (operator === "??" || isPlain(left)) return js`((${writer.emit(left)}) ${operator} (${writer.emit(right)}))`;
    if (operator === "||" && right.type === "NumericLiteral" && right.value === 0)
      return writer.guarded(node, "orZero", [left], (value) => js`${value} || 0`);
    return writer.holding(
      [left],
      ([value]) =>
        operator === "&&" ? choice(value, right, value, node, writer) : choice(value, value, right, node, writer),
      writer.form.isTracing,
    );
  },

  IfStatement(node, writer) {
    const { activation, defersReturns } = writer.form;
    const canFork = activation && !isPlain(node.test) && !jumpsOut(node) && (defersReturns || !hasReturn(node));
    return canFork ? forked(node, writer) : withTest(node, writer);
  },

  ReturnStatement({ argument }, writer) {
    const label = writer.branches.at(-1);
    const leave = `${writer.form.activation}.leave`;
    return label && js`{${leave}(${argument ? sequence(writer.emit(argument)) : ""}); break ${label};}`;
  },

  /** One that begins with a bracket would continue a line that has no semicolon. */
  ExpressionStatement({ expression }, writer) {
    const code = writer.emit(asTest(expression, writer));
    return js`${/[\w$]/.test(firstCharacter(code, writer.source.lines)) ? "" : "0, "}${code};`;
  },

  WhileStatement: withTest,
  DoWhileStatement: withTest,
  ForStatement: withTest,
  ForInStatement: overItems,
  ForOfStatement: overItems,
  SwitchStatement: (node, writer) =>
    writer.copy(node, (child) => (child === node.discriminant ? writer.converted(child, "switched") : undefined)),
  SwitchCase: (node, writer) =>
    writer.copy(node, (child) => (child === node.test ? writer.converted(child, "switched") : undefined)),
};
