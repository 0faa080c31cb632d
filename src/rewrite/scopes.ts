/** Which variable each name refers to. */

import type * as t from "@babel/types";
import { bare, childrenOf, isField, isFunction, isMember, type Node, targetsOf, variablesOf } from "./syntax.js";

export interface Variable {
  /** The function, static block or program that declares it. */
  readonly owner: Node;
  isAssigned: boolean;
  /** Whether another function refers to it. */
  isShared: boolean;
  /** Whether it is a parameter that the body declares again. */
  isRedeclared: boolean;
}

interface Scope {
  readonly parent: Scope | null;
  readonly owner: Node;
  readonly variables: Map<string, Variable>;
  /** Whether `var` declares here. */
  readonly isTop: boolean;
  /** Whether it is the body of a `with`, where a name may be a property. */
  readonly isDynamic: boolean;
}

export interface Scopes {
  /** Has each name that is declared, read or assigned. Null for a global, and for any name under `with`. */
  readonly variables: ReadonlyMap<Node, Variable | null>;
  /** The names and members that are declared, assigned or deleted, and not read. */
  readonly targets: ReadonlySet<Node>;
  readonly globals: ReadonlySet<string>;
  /** The names that are under `with`. */
  readonly dynamic: ReadonlySet<Node>;
}

const BLOCKS = /^(Block|For|ForIn|ForOf|Switch)Statement$|^(CatchClause|ClassExpression)$/;

/** The child that is a name, but not a variable's. */
function labelOf(node: Node): unknown {
  if (isMember(node)) return node.computed ? null : node.property;
  if ("key" in node) return "computed" in node && node.computed ? null : node.key;
  return "label" in node ? node.label : null;
}

export function analyse(program: t.Program): Scopes {
  const uses: [name: t.Identifier, scope: Scope][] = [];
  const [targets, assigned] = [new Set<Node>(), new Set<Node>()];

  function declare(pattern: Node | null | undefined, { variables, owner }: Scope): void {
    for (const name of variablesOf(pattern ?? null)) {
      const known = variables.get(name.name);
      if (known) known.isRedeclared = true;
      else variables.set(name.name, { owner, isAssigned: false, isShared: false, isRedeclared: false });
      targets.add(name);
    }
  }

  function assign(pattern: Node, isAlsoRead = false): void {
    for (const target of targetsOf(pattern)) {
      if (!isAlsoRead) targets.add(target);
      assigned.add(target);
    }
  }

  const within = (parent: Scope, owner?: Node, isDynamic = false): Scope => ({
    parent,
    owner: owner ?? parent.owner,
    variables: new Map(),
    isTop: owner !== undefined,
    isDynamic,
  });
  const topOf = (scope: Scope): Scope => (scope.isTop ? scope : topOf(scope.parent as Scope));

  function visitFunction(node: t.Function, outer: Scope): void {
    if ("key" in node && node.computed) visit(node.key, outer);
    const named = node.type === "FunctionExpression" ? within(outer, node) : outer;
    if ("id" in node) declare(node.id, named);
    // Defaults do not see what the body declares.
    const parameters = within(named, node);
    for (const parameter of node.params) declare(parameter, parameters);
    const body = { ...parameters, variables: new Map(parameters.variables) };
    for (const parameter of node.params) visit(parameter, parameters);
    for (const child of node.body.type === "BlockStatement" ? node.body.body : [node.body]) visit(child, body);
  }

  function visit(node: Node, outer: Scope): void {
    if (isFunction(node)) visitFunction(node, outer);
    else if (!/^(MetaProperty|PrivateName)$/.test(node.type)) visitOther(node, outer);
  }

  function visitOther(node: Node, outer: Scope): void {
    const isOwner = node.type === "StaticBlock" || node.type === "TSModuleBlock";
    const scope = isOwner ? within(outer, node) : BLOCKS.test(node.type) ? within(outer) : outer;
    switch (node.type) {
      case "Identifier":
        return void uses.push([node, scope]);
      case "VariableDeclaration":
        for (const { id, init } of node.declarations) {
          declare(id, node.kind === "var" ? topOf(scope) : scope);
          if (node.kind === "var" && init) assign(id);
        }
        break;
      case "ImportDeclaration":
        for (const { local } of node.specifiers) declare(local, scope);
        return;
      case "ClassDeclaration":
      case "ClassExpression":
        declare(node.id, scope);
        break;
      case "CatchClause":
        declare(node.param, scope);
        break;
      case "AssignmentExpression":
        assign(node.left, node.operator !== "=");
        break;
      case "UpdateExpression":
        assign(node.argument, true);
        break;
      case "UnaryExpression":
        if (node.operator === "delete") targets.add(bare(node.argument));
        break;
      case "ForInStatement":
      case "ForOfStatement":
        if (node.left.type !== "VariableDeclaration") assign(node.left);
        else if (node.left.kind === "var") assign(node.left.declarations[0].id);
    }
    for (const child of childrenOf(node)) {
      if (node.type === "SwitchStatement" && child === node.discriminant) visit(child, outer);
      else if (node.type === "WithStatement" && child === node.body) visit(child, within(scope, undefined, true));
      else if (isField(node) && child === node.value) visit(child, within(scope, node));
      else if (child !== labelOf(node)) visit(child, scope);
    }
  }

  visit(program, { parent: null, owner: program, variables: new Map(), isTop: true, isDynamic: false });

  const [variables, globals, dynamic] = [new Map<Node, Variable | null>(), new Set<string>(), new Set<Node>()];
  for (const [name, from] of uses) {
    let scope: Scope | null = from;
    while (scope && !scope.isDynamic && !scope.variables.has(name.name)) scope = scope.parent;
    const variable = scope?.variables.get(name.name) ?? null;
    variables.set(name, variable);
    if (scope?.isDynamic) dynamic.add(name);
    if (!variable) globals.add(name.name);
    else {
      variable.isAssigned ||= assigned.has(name);
      variable.isShared ||= variable.owner !== from.owner;
    }
  }
  return { variables, targets, globals, dynamic };
}
