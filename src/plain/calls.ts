/** Calls from rewritten code. */

import { isTypedArray } from "../core/create.js";
import { show } from "../core/show.js";
import { Tensor } from "../core/tensor.js";
import { holdsTensor } from "../primitives/operands.js";
import { builtins, type Call, type Callable, natively, onTypedArray, TYPED, tensorsIn } from "./builtins.js";
import { born, changing, refuseEffect, state } from "./effects.js";
import { isReadable, isScalar, isTensor } from "./numbers.js";
import { text } from "./operators.js";
import { read, refuse, type Site } from "./refusals.js";
import { asArray, holdsTensors, typedFrom } from "./typed-arrays.js";
import { watching } from "./watching.js";

let table: ReturnType<typeof builtins> | undefined;

/** Built-in methods by name: those that change their receiver or their first argument, and those that make an object. */
const CHANGES_RECEIVER = /^(push|pop|shift|unshift|splice|sort|reverse|fill|copyWithin|add|delete|clear|next|set.*)$/;
const CHANGES_ARGUMENT = /^(assign|define.*|deleteProperty|set|setPrototypeOf)$/;
const MAKES = /^(Array|map|flatMap|flat|filter|slice|concat|from|of|with|to[A-Z].*|create|keys|values|entries|split)$/;

const isNative = (f: Callable): boolean =>
  !String(f.name).startsWith("bound ") && /\{\s*\[native code\]\s*\}$/.test(Function.prototype.toString.call(f));

const isCollection = (value: unknown): boolean =>
  Array.isArray(value) || isTypedArray(value) || value instanceof Map || value instanceof Set;

function run(call: Call): unknown {
  const { f, receiver, args, site } = call;
  table ??= builtins();
  const known = table;
  // A callback such as `Math.abs` must work on tensors too.
  const isIterating = isCollection(receiver)
    ? f !== Array.prototype.push && f.length === 1 && /^(map|flatMap|filter|every|some|find.*)$/.test(f.name)
    : f === Array.from || f === TYPED.from;
  const lifted = (g: unknown): unknown =>
    typeof g === "function" && known.has(g)
      ? (...given: unknown[]) => run({ f: g as Callable, receiver: undefined, args: given, site })
      : g;
  const given = isIterating ? { ...call, args: args.map(lifted) } : call;
  if (
    isTypedArray(receiver) &&
    f === Reflect.get(TYPED.prototype, f.name, receiver) &&
    (holdsTensors(receiver) || f.name === "map" || isTensor(args[0]) || tensorsIn(args[0]))
  )
    return onTypedArray(f.name, given, run);
  if (holdsTensors(receiver) && f === Reflect.get(Array.prototype, f.name))
    return run({ ...given, receiver: asArray(receiver, site) });
  return (known.get(f) ?? natively)(given);
}

/** While both ways of a test run, a call must be seen to change nothing. */
function runGuarded(call: Call): unknown {
  const [{ f, receiver, args, site }, { speculation, entries }] = [call, state];
  const [isBuiltin, isStatic] = [isNative(f), receiver === Object || receiver === Reflect];
  if (isBuiltin && (isStatic ? CHANGES_ARGUMENT : CHANGES_RECEIVER).test(f.name))
    changing(isStatic ? args[0] : receiver, site);
  const result = watching(call, () => run(call));
  // A rewritten function guards its own effects, and a function of tensors has none that its operands would not show.
  const isPure = isBuiltin
    ? result !== undefined || isCollection(receiver)
    : state.entries > entries ||
      holdsTensor(result) ||
      (typeof result === "object" && result !== receiver && holdsTensor(Object.values(result ?? {})));
  if (speculation && !isPure)
    refuseEffect(
      site,
      `this calls ${f.name || "a function"}, which was not rewritten (see "use cotangent" and the include option) and may have an effect`,
      speculation.site,
    );
  return isBuiltin && MAKES.test(f.name) ? born(result) : result;
}

/** Code that was not rewritten throws when it converts a tensor. This adds the line, and keeps a `catch` from hiding it. */
function located(site: Site, run: () => unknown): unknown {
  try {
    return run();
  } catch (cause) {
    if (!(cause instanceof TypeError && cause.message.startsWith("valueOf: "))) throw cause;
    return refuse(
      site,
      "this passes a tensor to code that needs a plain number; if that is a package or a file of yours, add it to the plugin's include option",
      { cause },
    );
  }
}

/** A tensor with axes stands for a list, so it has the methods of one that change nothing. Null if the method is its own. */
function listMethod(x: Tensor, f: unknown, args: unknown[], method: string, site: Site): unknown {
  const isShared = x.type.isOfTypedArray && (method === "slice" || method === "sort");
  if (!isShared && (f !== undefined || !(method in TYPED.prototype))) return null;
  if (CHANGES_RECEIVER.test(method) || method === "subarray" || (isShared && args.length > 0))
    refuse(
      site,
      `a typed array has become ${show(x)}, which has no ${method} like an array's; copy it first, with Float64Array.from(x)`,
    );
  return Reflect.get(TYPED.prototype, method);
}

/** @param name The callee as it was written. */
export function call(receiver: unknown, f: unknown, args: unknown[], name: string, site: Site): unknown {
  if (isTensor(receiver) && receiver.ndim === 1) {
    const method = listMethod(receiver, f, args, name.slice(name.lastIndexOf(".") + 1), site);
    if (method) return call(born(typedFrom(Float64Array, receiver.unstack(), site)), method, args, name, site);
  }
  if (isScalar(receiver)) {
    const method = name.slice(name.lastIndexOf(".") + 1);
    if (f === Tensor.prototype.valueOf) return receiver;
    if (Object.hasOwn(Number.prototype, method) && (method !== "toString" || isReadable(receiver)))
      return Reflect.apply(Reflect.get(Number.prototype, method), Number(read(text(receiver), site, method)), args);
  }
  if (typeof f !== "function")
    throw new TypeError(
      `${name} is not a function${isTensor(receiver) ? `, as it is called on ${show(receiver)}; make an array of that with [...x]` : ""}`,
    );
  if (typeof receiver === "function" && f === Function.prototype.call)
    return call(args[0], receiver, args.slice(1), name, site);
  if (typeof receiver === "function" && f === Function.prototype.apply)
    return call(
      args[0],
      receiver,
      tensorsIn(args[1]) ?? Reflect.apply(Array.of, Array, (args[1] ?? []) as unknown[]),
      name,
      site,
    );
  return located(site, () =>
    (state.speculation || state.merged ? runGuarded : run)({ f: f as Callable, receiver, args, site }),
  );
}

export function construct(kind: unknown, args: unknown[], name: string, site: Site): unknown {
  if (typeof kind !== "function") throw new TypeError(`${name} is not a constructor`);
  const isTyped = Object.getPrototypeOf(kind) === TYPED;
  const values = isTyped || kind === Set ? tensorsIn(args[0]) : null;
  if (values && isTyped) return born(typedFrom(kind, values, site));
  const isLength = (isTyped || kind === Array) && args.length === 1 && isScalar(args[0]);
  const given = values ? [] : isLength ? [read(args[0], site, "this length")] : args;
  const build = (): unknown => Reflect.construct(kind, given);
  const made = born(
    located(site, () => watching({ f: kind as Callable, receiver: undefined, args, site }, build)),
  ) as Set<unknown>;
  for (const value of values ?? []) call(made, made.add, [value], name, site);
  return made;
}
