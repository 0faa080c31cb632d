const identities = new WeakMap<object, number>();
let identityCount = 0;
const symbols: symbol[] = [];
const MAX_DEPTH = 200;

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  // The last test admits plain objects from another realm.
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function identityKey(value: object): string {
  if (!identities.has(value)) identities.set(value, identityCount++);
  return `@${identities.get(value)}`;
}

/** A text that is equal for equal plain data. Anything else is compared by identity. */
export function keyOf(value: unknown, depth = 0): string {
  if (depth > MAX_DEPTH)
    throw new TypeError(
      `jit: a static argument or a parameter contains itself, or is nested past the limit of ${MAX_DEPTH} levels; pass flatter data without cycles`,
    );
  if (typeof value === "symbol")
    return `$${symbols.includes(value) ? symbols.indexOf(value) : symbols.push(value) - 1}`;
  if (typeof value === "number") return Object.is(value, -0) ? "-0" : `${value}`;
  if (typeof value === "string") return JSON.stringify(value);
  if (value === null || (typeof value !== "object" && typeof value !== "function")) return `<${String(value)}>`;
  if (Array.isArray(value)) return `[${value.map((item) => keyOf(item, depth + 1))}]`;
  if (!isPlainObject(value)) return identityKey(value);
  let key = "{";
  for (const name in value) key += `${name.length}${name}:${keyOf(value[name], depth + 1)},`;
  return `${key}}`;
}

/** A copy of all that `keyOf` compares by content. */
export function snapshot<T>(value: T): T {
  if (Array.isArray(value)) return value.map(snapshot) as T;
  if (!isPlainObject(value)) return value;
  const fields = Object.entries(value).map(([name, field]) => [name, snapshot(field)]);
  return Object.setPrototypeOf(Object.fromEntries(fields), Object.getPrototypeOf(value));
}

/**
 * For a user's data that a cache holds under its key. Gives `value` itself for as long as that keeps its content, and after
 * that a copy of what it was.
 */
export function pinned<T>(value: T, key = keyOf(value)): () => T {
  const copy = snapshot(value);
  return () => (copy === value || keyOf(value) === key ? value : copy);
}
