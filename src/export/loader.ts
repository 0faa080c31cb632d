/** The JavaScript of an exported module. All that varies is in one JSON literal. */

import type { HostTask } from "../kernels/cpu/task.js";
import { FRAME, SCRATCH } from "./binary.js";
import { literal, type Signature } from "./signature.js";

/** The words of an error. Around an index they are the text before it, what to add to it, and the text after. */
type Message = [string] | [before: string, shift: number, after: string];

export interface Description {
  readonly args: Signature;
  readonly result: Signature;
  readonly pages: number;
  /** For each check, its message for an index of 0 or more, and for a negative one. */
  readonly checks: readonly Message[][];
}

/** Where the binary holds its fingerprint. Only worker threads would use that word. */
export const FINGERPRINT_AT = 0;

/** An index that no message has otherwise. */
const PROBE = 1_987_654_321;

/** Learns a check's words by making it fail. It fails with twice the index, or for a negative one, twice its complement plus 1. */
export function messagesOf({ run, threshold }: HostTask): Message[] {
  const failure = (value: number): string => {
    try {
      run({ read: () => Uint32Array.of(value), write() {} });
    } catch (error) {
      return (error as Error).message;
    }
    return "an index is out of range";
  };
  if (threshold === 1) return [[failure(1)], [failure(1)]];
  return [PROBE, ~PROBE].map((index, isNegative): Message => {
    const [before, shown, ...after] = failure(2 * PROBE + isNegative).split(/(-?\d{9,})/);
    return shown ? [before, Number(shown) - index, after.join("")] : [before];
  });
}

/** FNV-1a. It tells a binary from one that was made for another loader. */
export function fingerprintOf(parts: readonly ArrayBufferView[]): number {
  let hash = 0x811c9dc5;
  for (const { buffer, byteOffset, byteLength } of parts)
    for (const byte of new Uint8Array(buffer, byteOffset, byteLength)) hash = Math.imul(hash ^ byte, 0x01000193);
  return hash >>> 0;
}

export const loaderOf = (
  description: Description,
  fingerprint: number,
): string => `// Made by exportModule of cotangent. It goes with one .wasm file.
const { args, result, pages, checks } = ${literal(description)};

const classOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

function show(value) {
  if (typeof value === "string") return JSON.stringify(value.slice(0, 80));
  if (Object(value) !== value) return String(value);
  const count = Array.isArray(value) || ArrayBuffer.isView(value) ? value.length : value.size;
  return \`\${classOf(value)}\${typeof count === "number" ? \`(\${count})\` : ""}\`;
}

function refuse(path, value, wanted) {
  throw new TypeError(\`\${path} is \${show(value)}, but the function was exported for \${wanted}\`);
}

function step(kind, name) {
  const text = JSON.stringify(name);
  return kind === "map" ? \`.get(\${text})\` : kind !== "array" && /^[A-Za-z_$][\\w$]*$/.test(name) ? \`.\${name}\` : \`[\${text}]\`;
}

const viewOf = ({ arrays, address, length }, buffer) => new globalThis[arrays[0]](buffer, address, length);

function leafWriter(leaf, path, buffer) {
  const [{ arrays, length, type, isScalar, isBool, range }, view] = [leaf, viewOf(leaf, buffer)];
  if (isScalar)
    return (given) => {
      const value = isBool && typeof given === "boolean" ? Number(given) : given;
      if (typeof value !== "number" || (range && !(Number.isInteger(value) && value >= range[0] && value <= range[1])))
        refuse(path, given, range ? \`a whole number from \${range[0]} to \${range[1]}\` : "a number");
      view[0] = value;
    };
  return (value) => {
    if (!ArrayBuffer.isView(value) || !arrays.includes(value[Symbol.toStringTag]) || value.length !== length)
      refuse(path, value, \`\${arrays.at(-1)}(\${length}), which holds \${type}\`);
    view.set(value);
    if (isBool) for (let i = 0; i < length; i++) if (view[i] > 1) view[i] = 1;
  };
}

function writer({ leaf, kind, children, value: constant }, path, buffer) {
  if (leaf) return leafWriter(leaf, path, buffer);
  if (!children) return (value) => value === constant || refuse(path, value, \`the constant \${show(constant)}\`);
  const names = new Set(children.map(([name]) => name));
  const parts = children.map(([name, child]) => [name, writer(child, path + step(kind, name), buffer)]);
  const wanted = { array: "Array", map: "Map" }[kind] ?? "Object";
  return (value) => {
    if (classOf(value) !== wanted) refuse(path, value, kind === "array" ? \`Array(\${parts.length})\` : \`the class \${wanted}\`);
    for (const [name, write] of parts) write(kind === "map" ? value.get(name) : value[name]);
    if (kind === "array" && value.length !== parts.length) refuse(path, value, \`Array(\${parts.length})\`);
    for (const name of kind === "map" ? value.keys() : kind === "object" ? Object.keys(value) : [])
      if (!names.has(name)) throw new TypeError(\`\${path + step(kind, name)} was not there when the function was exported; leave it out\`);
  };
}

function reader({ leaf, kind, children, value }, buffer) {
  if (leaf) {
    const view = viewOf(leaf, buffer);
    return leaf.isScalar ? () => view[0] : () => view.slice();
  }
  if (!children) return () => value;
  const parts = children.map(([name, child]) => [name, reader(child, buffer)]);
  if (kind === "array") return () => parts.map(([, read]) => read());
  const entries = () => parts.map(([name, read]) => [name, read()]);
  return kind === "map" ? () => new Map(entries()) : () => Object.fromEntries(entries());
}

function orAdvise(step, fixFor) {
  try {
    return step();
  } catch (cause) {
    const fix = /main thread/.test(cause.message) ? "load so large a module in a worker" : fixFor();
    throw new Error(\`instantiate: \${cause.message}; \${fix}\`, { cause });
  }
}

const FOREIGN = "this .wasm file goes with another module; write the two from one call of exportModule";

/** Gives the function, from the bytes of the .wasm file or from a WebAssembly.Module of it. */
export function instantiate(source) {
  const isBytes = typeof source?.byteLength === "number";
  if (!isBytes && classOf(source) !== "WebAssembly.Module")
    throw new TypeError(\`instantiate: got \${show(source)}; give the bytes of the .wasm file, or a WebAssembly.Module\`);
  const module = orAdvise(
    () => (isBytes ? new WebAssembly.Module(source) : source),
    () =>
      WebAssembly.validate(source)
        ? "give a WebAssembly.Module, or allow WebAssembly in the page's content security policy"
        : "give the whole .wasm file, to an engine that has its SIMD instructions",
  );
  const memory = orAdvise(
    () => new WebAssembly.Memory({ initial: pages, maximum: pages }),
    () => "each instance may reserve 10 GiB of address space: raise ulimit -v, or run node --disable-wasm-trap-handler",
  );
  const words = new Uint32Array(memory.buffer);
  const env = {
    memory,
    parallel: (task, frame, parts) => exports.task(task, frame, 0, parts, ${SCRATCH}),
    host(check, table) {
      const key = words[words[table >>> 2] >>> 2];
      const [before, shift, after] = checks[check][key & 1];
      throw new RangeError(after === undefined ? before : before + ((key & 1 ? ~(key >>> 1) : key >>> 1) + shift) + after);
    },
  };
  const { exports } = orAdvise(() => new WebAssembly.Instance(module, { env }), () => FOREIGN);
  if (words[${FINGERPRINT_AT}] !== ${fingerprint})
    throw new Error(\`instantiate: \${FOREIGN}\`);
  const [write, read] = [writer(args, "args", memory.buffer), reader(result, memory.buffer)];
  return (...given) => {
    write(given);
    exports.main(${FRAME});
    return read();
  };
}
`;
