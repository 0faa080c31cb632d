/** What JavaScript's own functions do when tensors stand for numbers. They are known by identity, under whatever name they are called. */

import type { TypedArray } from "../core/create.js";
import type { Tensor } from "../core/tensor.js";
import { signbit } from "../primitives/float-parts.js";
import { state } from "./effects.js";
import { items, iterated } from "./elements.js";
import { parsed, stringified } from "./json.js";
import { isVaryingKey, refuseKey } from "./keys.js";
import { MATH, VARIADIC } from "./math.js";
import { asDouble, isScalar, isTensor, operand, primitive, settled } from "./numbers.js";
import { BINARY, decide, text, truth, typeOf } from "./operators.js";
import { read, type Site } from "./refusals.js";
import { unchosen } from "./select.js";
import { asArray, elementsOf, exposed, filled, holdsTensors, typedFrom } from "./typed-arrays.js";

export type Callable = (...args: never[]) => unknown;

export interface Call {
  readonly f: Callable;
  readonly receiver: unknown;
  readonly args: readonly unknown[];
  readonly site: Site;
}

type Builtin = (call: Call) => unknown;
type Entry = [native: unknown, builtin: Builtin];

export const natively = ({ f, receiver, args }: Call, given = args): unknown => Reflect.apply(f, receiver, given);

export const TYPED: Record<string, Callable> = /* @__PURE__ */ Object.getPrototypeOf(Int8Array);
const members = (owner: object, names: string, builtin: Builtin): Entry[] =>
  names.split(" ").map((name) => [Reflect.get(owner, name), builtin]);

const ofTensor =
  (f: (x: Tensor, call: Call) => unknown): Builtin =>
  (call) =>
    isTensor(call.args[0]) ? f(call.args[0], call) : natively(call);

/** For a function that converts its argument to a number. */
const ofConverted =
  (f: (x: Tensor) => unknown): Builtin =>
  (call) =>
    ofTensor(f)({ ...call, args: call.args.slice(0, 1).map((value) => primitive(value)) });

const numberTest = (f: (x: Tensor) => Tensor): Builtin => ofTensor((x) => x.dtype !== "bool" && settled(f(x)));

const isWhole = (x: Tensor): Tensor => x.isFinite().logicalAnd(x.floor().equal(x));

const mathematics = (table: typeof MATH, isVariadic: boolean): Entry[] =>
  Object.entries(table).map(([name, f]) => [
    Reflect.get(Math, name),
    (call) => {
      const used = isVariadic ? call.args : Array.from({ length: call.f.length }, (_, i) => call.args[i]);
      const numbers = used.map(operand);
      return numbers.some(isTensor) ? f(...numbers) : natively(call, numbers);
    },
  ]);

/** For a function whose callback is a test. */
function testing(call: Call): unknown {
  const [callback, ...rest] = call.args;
  if (typeof callback !== "function") return natively(call);
  function deciding(this: unknown, ...args: unknown[]): boolean {
    return decide(Reflect.apply(callback as Callable, this, args), call.site);
  }
  return natively(call, [deciding, ...rest]);
}

const byValue =
  ({ site }: Call) =>
  (value: unknown): unknown =>
    isScalar(value) ? read(value, site, "this search or sort") : value;

function sorted(call: Call): unknown {
  const [compare] = call.args;
  if (typeof compare === "function")
    return natively(call, [
      (a: unknown, b: unknown) => {
        const order = compare(a, b);
        return typeof order === "number" ? order : read(order, call.site, "this sort");
      },
    ]);
  if (compare !== undefined || !Array.prototype.some.call(call.receiver, isScalar)) return natively(call);
  const asText = (value: unknown): string => String(byValue(call)(value));
  return natively(call, [(a: unknown, b: unknown) => +(asText(a) > asText(b)) - +(asText(a) < asText(b))]);
}

function searched(call: Call): unknown {
  const [{ receiver: list }, [wanted, ...rest]] = [call, call.args];
  if (state.merged && Array.isArray(list)) for (const each of [wanted, ...list]) unchosen(each, "a search");
  if (!Array.isArray(list) || typeOf(wanted) !== "number" || !(isScalar(wanted) || list.some(isScalar)))
    return natively(call);
  return natively({ ...call, receiver: list.map(byValue(call)) }, [byValue(call)(wanted), ...rest]);
}

/** The first tensor of each value is the key of a map or a set. */
function keyed(call: Call): unknown {
  const [{ receiver, site }, [given, ...rest]] = [call, call.args];
  const isCache = receiver instanceof Map && isVaryingKey(given);
  if (!isScalar(given)) return isCache ? refuseKey(site) : natively(call, [unchosen(given, "a key"), ...rest]);
  const value = byValue(call)(given);
  const known = [...(receiver as Set<unknown>).keys()].find((each) => [byValue(call)(each)].includes(value)) ?? given;
  return isCache && known !== given ? refuseKey(site) : natively(call, [known, ...rest]);
}

function sameValue(call: Call): unknown {
  const [a, b] = call.args.map((value) => unchosen(value, "Object.is")) as number[];
  if (![a, b].some(isScalar) || typeOf(a) !== "number" || typeOf(b) !== "number") return natively(call);
  const areNaN = isTensor(a)
    ? a.isNaN().logicalAnd(BINARY.notSame(b, b) as Tensor)
    : (b as unknown as Tensor).isNaN().logicalAnd(Number.isNaN(a));
  return settled(
    signbit(a)
      .equal(signbit(b))
      .logicalAnd(BINARY.same(a, b) as Tensor)
      .logicalOr(areNaN),
  );
}

/** A method of a typed array that holds tensors, or is about to, by the same method of an array. */
export function onTypedArray(name: string, call: Call, run: (method: Call) => unknown): unknown {
  const [array, { args, site }] = [call.receiver as TypedArray, call];
  if (name === "subarray") return exposed(natively(call) as TypedArray);
  const values = asArray(array, site);
  if (name === "set") {
    const source = Array.from(items(args[0]) as ArrayLike<unknown>);
    natively(call, [new Array(source.length), args[1]]);
    return void filled(array, source, site, Number(args[1] ?? 0));
  }
  const isNumericSort = /sort/i.test(name) && args[0] === undefined;
  const result = run({
    site,
    f: Reflect.get(values, name),
    receiver: values,
    args: isNumericSort ? [BINARY.sub] : args,
  });
  if (result === values) return array;
  return /^(map|filter|slice|with|toSorted|toReversed)$/.test(name)
    ? typedFrom(array.constructor, result as unknown[], site)
    : result;
}

function typedOf(call: Call, values: unknown[]): unknown {
  return values.some(isTensor)
    ? typedFrom(call.receiver, values, call.site)
    : (call.receiver as typeof Float64Array).from(values as number[]);
}

/** The elements of what may be given for an array, if there are tensors among them. */
export function tensorsIn(list: unknown): unknown[] | null {
  const values = holdsTensors(list) ? elementsOf(list) : items(list);
  return Array.isArray(values) && values.some(isTensor) ? values : null;
}

export const builtins = (): Map<unknown, Builtin> =>
  new Map([
    ...mathematics(MATH, false),
    ...mathematics(VARIADIC, true),
    [Number, ofConverted(asDouble)],
    [parseFloat, ofTensor(asDouble)],
    [Boolean, ofTensor(truth)],
    [String, ofTensor((x) => `${text(x)}`)],
    [parseInt, ofTensor((x, call) => natively(call, [read(x, call.site, "parseInt"), call.args[1]]))],
    ...members(
      globalThis,
      "isNaN",
      ofConverted((x) => settled(x.isNaN())),
    ),
    ...members(
      globalThis,
      "isFinite",
      ofConverted((x) => settled(x.isFinite())),
    ),
    [Number.isNaN, numberTest((x) => x.isNaN())],
    [Number.isFinite, numberTest((x) => x.isFinite())],
    [Number.isInteger, numberTest(isWhole)],
    [
      Number.isSafeInteger,
      numberTest((x) =>
        isWhole(x).logicalAnd(
          asDouble(x)
            .abs()
            .less(2 ** 53),
        ),
      ),
    ],
    [Object.is, sameValue],
    [
      Object.prototype.toString,
      (call) => natively(isScalar(call.receiver) ? { ...call, receiver: call.receiver.dtype !== "bool" && 0 } : call),
    ],
    [JSON.stringify, (call) => stringified(call.args) ?? natively(call)],
    [JSON.parse, (call) => parsed(call.args, call.site) ?? natively(call)],
    [ArrayBuffer.isView, ofTensor((x) => x.type.isOfTypedArray)],
    [Array.from, (call) => natively(call, [iterated(call.args[0], call.site), ...call.args.slice(1)])],
    [TYPED.of, (call) => typedOf(call, [...call.args])],
    [
      TYPED.from,
      (call) => typedOf(call, Reflect.apply(Array.from, Array, [items(call.args[0]), ...call.args.slice(1)])),
    ],
    ...members(Array.prototype, "every filter find findIndex findLast findLastIndex some", testing),
    ...members(TYPED.prototype, "every filter find findIndex findLast findLastIndex some", testing),
    ...members(Array.prototype, "sort toSorted", sorted),
    ...members(Array.prototype, "includes indexOf lastIndexOf", searched),
    ...members(Map.prototype, "get set has delete", keyed),
    ...members(Set.prototype, "add has delete", keyed),
  ]);
