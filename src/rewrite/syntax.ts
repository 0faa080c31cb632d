/** What can be told from the shape of a syntax tree. */

import type * as t from "@babel/types";
import type { Code, Span } from "./code.js";

/** Code that has been generated already, as a node of a tree that is made up to be rewritten. It can be read twice. */
export interface Held {
  readonly type: "Held";
  readonly code: Code;
  readonly start?: undefined;
  readonly end?: undefined;
}

export type Node = t.Node | Held;
export type Of<Type extends Node["type"]> = Extract<Node, { type: Type }>;

export const held = (code: Code): t.Expression => ({ type: "Held", code }) as never;

export const spanOf = ({ start, end }: Node): Span => ({ from: start as number, to: end as number });

const WRAPPERS = /^(Parenthesized|TS(As|Satisfies|NonNull|Instantiation))Expression$|^TSTypeAssertion$/;
/** Of TypeScript's other nodes, only these hold code that runs. An enumeration must stay constant. */
const RUNS = /^TS(Module(Declaration|Block)|ParameterProperty|ExportAssignment)$/;
const FUNCTIONS = /^(Function(Declaration|Expression)|ArrowFunctionExpression|(Object|Class|ClassPrivate)Method)$/;

export const isFunction = (node: Node): node is t.Function => FUNCTIONS.test(node.type);

export const isField = (node: Node): node is t.ClassProperty | t.ClassPrivateProperty | t.ClassAccessorProperty =>
  /^Class(Private|Accessor)?Property$/.test(node.type);

export const isMember = (node: Node): node is t.MemberExpression | t.OptionalMemberExpression =>
  node.type === "MemberExpression" || node.type === "OptionalMemberExpression";

/** Without parentheses and type assertions. */
export function bare(node: Node): Node {
  return WRAPPERS.test(node.type) ? bare((node as t.ParenthesizedExpression).expression) : node;
}

const isCode = (value: unknown): value is t.Node => {
  const { type, declare } = (value ?? {}) as { type?: unknown; declare?: boolean };
  if (typeof type !== "string" || declare || type === "Decorator") return false;
  return !type.startsWith("TS") || WRAPPERS.test(type) || RUNS.test(type);
};

/** In the order of the source, without types. Of a shorthand property, only the value. */
export function childrenOf(node: Node): t.Node[] {
  if (node.type === "ObjectProperty" && node.shorthand) return [node.value];
  if (/^(Import|Export)Specifier$/.test(node.type)) return [];
  return Object.values(node)
    .flat()
    .filter(isCode)
    .sort((a, b) => (a.start as number) - (b.start as number));
}

/** The variables and members that a pattern assigns. */
export function targetsOf(pattern: Node | null): Node[] {
  if (!pattern) return [];
  const node = bare(pattern);
  switch (node.type) {
    case "ArrayPattern":
      return node.elements.flatMap(targetsOf);
    case "ObjectPattern":
      return node.properties.flatMap(targetsOf);
    case "ObjectProperty":
      return targetsOf(node.value);
    case "AssignmentPattern":
      return targetsOf(node.left);
    case "RestElement":
      return targetsOf(node.argument);
    case "TSParameterProperty":
      return targetsOf(node.parameter);
    default:
      return [node];
  }
}

export const variablesOf = (pattern: Node | null): t.Identifier[] =>
  targetsOf(pattern).filter((node): node is t.Identifier => node.type === "Identifier" && node.name !== "this");

/** Whether it takes its name from what it is assigned to. */
export const isNameless = (node: Node): boolean => /Function|^ClassExpression$/.test(bare(node).type);

/** Whether no tensor can be equal to it. */
function isNoNumber(given: Node, operator: string): boolean {
  const node = bare(given);
  if (node.type === "NullLiteral" || (node.type === "Identifier" && node.name === "undefined")) return true;
  if (node.type === "UnaryExpression") return node.operator === "void" || node.operator === "typeof";
  return node.type === "StringLiteral" && operator.length === 3;
}

/** Whether the operator does the right thing as it stands, whatever its operands are. */
const isIndifferent = ({ operator, left, right }: t.BinaryExpression): boolean =>
  operator === "instanceof" ||
  operator === "in" ||
  (/^[=!]==?$/.test(operator) && (isNoNumber(left, operator) || isNoNumber(right, operator)));

/** Whether its value is never a tensor. Tests of such values stay as they are, for bundlers to fold. */
export function isPlain(given: Node): boolean {
  const node = bare(given);
  switch (node.type) {
    case "UnaryExpression":
      return /^[a-z]/.test(node.operator) || isPlain(node.argument);
    case "BinaryExpression":
      return isIndifferent(node) || (isPlain(node.right) && isPlain(node.left));
    case "LogicalExpression":
      return isPlain(node.right) && isPlain(node.left);
    default:
      return /Literal$|^(Array|Object)Expression$/.test(node.type) || isNameless(node);
  }
}

/** Whether `matches` holds anywhere in a node, outside the functions in it. */
export const contains = (node: Node, matches: (node: Node) => boolean): boolean =>
  matches(node) || childrenOf(node).some((child) => !isFunction(child) && contains(child, matches));

const LOOPS = /^(For|ForIn|ForOf|While|DoWhile)Statement$/;

/** Whether a `break` or a `continue` leaves it. `inner` has the labels, and the kinds of bare jump, that do not. */
export function jumpsOut(node: Node, inner: readonly string[] = []): boolean {
  if (node.type === "BreakStatement" || node.type === "ContinueStatement")
    return !inner.includes(node.label ? `:${node.label.name}` : node.type);
  const own = LOOPS.test(node.type)
    ? ["BreakStatement", "ContinueStatement"]
    : node.type === "SwitchStatement"
      ? ["BreakStatement"]
      : node.type === "LabeledStatement"
        ? [`:${node.label.name}`]
        : [];
  return childrenOf(node).some((child) => !child.type.endsWith("Expression") && jumpsOut(child, [...inner, ...own]));
}
