import { show } from "../core/show.js";

/**
 * The contents of a file. A Node `Buffer` is one.
 * @group Files
 */
export type Bytes = ArrayBufferView | ArrayBufferLike;

export function toBytes(name: string, bytes: Bytes): Uint8Array {
  if (ArrayBuffer.isView(bytes)) return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (typeof bytes?.byteLength === "number") return new Uint8Array(bytes);
  throw new TypeError(
    `${name}: expected the bytes of a file, got ${show(bytes)}; give a Uint8Array or an ArrayBuffer, such as await readFile(path)`,
  );
}

export const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
