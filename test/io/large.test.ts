/** Files that are read in part: by name, from disk, and from shards. */

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { tensor } from "cotangent";
import { decodeNpz, decodeSafetensors, encodeNpy, encodeSafetensors, openSafetensors } from "cotangent/io";
import { zipSync } from "fflate";
import { afterAll, describe, expect, test } from "vitest";
import { contents, DTYPES, safetensorsWith } from "./support.js";

const root = mkdtempSync(join(tmpdir(), "cotangent-large-"));
afterAll(() => rmSync(root, { recursive: true }));

function written(name, bytes) {
  const path = join(root, name);
  mkdirSync(join(path, ".."), { recursive: true });
  writeFileSync(path, bytes);
  return path;
}

const entry = (dtype, shape, start, end) => ({ dtype, shape, data_offsets: [start, end] });
const indexOf = (files) => JSON.stringify({ metadata: { total_size: 12 }, weight_map: files });
const readFrom = async (path, name) => (await (await openSafetensors(path)).read(name)).toArray();

test.each([
  ["F8_E8M0", [0, 125, 127, 130, 254, 255], [2 ** -127, 0.25, 1, 8, 2 ** 127, Number.NaN]],
  ["F8_E4M3FNUZ", [0, 1, 0x40, 0xc4, 0x7f, 0xff, 0x80], [0, 2 ** -10, 1, -1.5, 240, -240, Number.NaN]],
  ["F8_E5M2FNUZ", [0, 1, 0x40, 0xc2, 0x7c, 0x7f, 0x80], [0, 2 ** -17, 1, -1.5, 32768, 57344, Number.NaN]],
])("%s is read exactly", (dtype, bytes, values) => {
  const file = safetensorsWith({ x: entry(dtype, [bytes.length], 0, bytes.length) }, bytes);
  expect(decodeSafetensors(file).tensors.x.toArray()).toEqual(values);
});

describe("a member that cannot be read does not stop the others", () => {
  const npy = (descr, values) => {
    const head = Buffer.from(encodeNpy(tensor([0], { dtype: "float64" }))).subarray(0, -8);
    return Buffer.concat([Buffer.from(head.toString("latin1").replace("<f8", descr), "latin1"), values]);
  };
  test.each([
    ["text.npy", npy("<U2", Buffer.alloc(8)), /"text": the dtype "<U2"/],
    ["long.npy", npy("<i8", Buffer.from(BigInt64Array.of(2n ** 40n).buffer)), /"long": the int64 value/],
    ["meta.json", Buffer.from("{}"), /"meta.json": this is not a .npy file/],
  ])("in a .npz file with %s", (name, bytes, cause) => {
    const archive = zipSync({ [name]: bytes, "w.npy": encodeNpy([1, 2]) });
    expect(() => decodeNpz(archive)).toThrow(cause);
    expect(() => decodeNpz(archive)).toThrow('To read the others, give the option { names: ["w"] }');
    expect(Object.entries(decodeNpz(archive, { names: ["w"] })).map(([key, x]) => [key, x.toArray()])).toEqual([
      ["w", [1, 2]],
    ]);
    expect(() => decodeNpz(archive, { names: ["v"] })).toThrow(/the file has no "v"; its names are/);
    expect(() => decodeNpz(archive, { names: "w" })).toThrow(/give an array/);
  });

  test("in a safetensors file", async () => {
    const bytes = safetensorsWith({ packed: entry("F4", [4], 0, 2), w: entry("U8", [1], 2, 3) }, [0, 0, 7]);
    expect(() => decodeSafetensors(bytes)).toThrow(/"F4" is not supported.*names: \["w"\]/);
    expect(decodeSafetensors(bytes, { names: ["w"] }).tensors.w.toArray()).toEqual([7]);
    const file = await openSafetensors(written("packed.safetensors", bytes));
    await expect(file.read("packed")).rejects.toThrow(/"F4" is not supported/);
    expect((await file.read("w")).toArray()).toEqual([7]);
  });
});

describe("openSafetensors", () => {
  test("reads every dtype, thousands at once, and nothing once it is closed", async () => {
    const tensors = Object.fromEntries(
      DTYPES.map((dtype) => [dtype, tensor([1, 0], { dtype, shape: dtype.startsWith("c") ? [] : [2] })]),
    );
    const file = await openSafetensors(
      pathToFileURL(written("all.safetensors", encodeSafetensors(tensors, { format: "pt" }))),
    );
    expect([file.names, file.metadata]).toEqual([DTYPES, { format: "pt" }]);
    const names = Array(300).fill(DTYPES).flat();
    const reads = Promise.all(names.map((name) => file.read(name)));
    await file.close();
    expect((await reads).map(contents)).toEqual(names.map((name) => contents(tensors[name])));
    await expect(file.read("bool")).rejects.toThrow(/has been closed/);
  });

  test("reads the last tensor of a 3 GB file in under 100 MB", async () => {
    const size = 3e9;
    const head = safetensorsWith({ big: entry("F32", [size / 4], 0, size), last: entry("U8", [2], size, size + 2) });
    const path = written("large.safetensors", head);
    const file = await open(path, "r+");
    await file.write(Uint8Array.of(5, 6), 0, 2, head.length + size);
    await file.close();
    const program = `import { openSafetensors } from "cotangent/io";
      const last = await (await openSafetensors(process.argv[1])).read("last");
      console.log(JSON.stringify([last.toArray(), process.memoryUsage().rss]));`;
    const [values, bytes] = JSON.parse(execFileSync(process.execPath, ["--input-type=module", "-e", program, path]));
    expect(values).toEqual([5, 6]);
    expect(bytes).toBeLessThan(100e6);
    await expect(readFrom(path, "big")).rejects.toThrow(/"big": .* past the size limit of 2 GiB/);
  });

  test("refuses a cut, overlapping or oversized header, with a heap of 40 MB", () => {
    const claiming = (length) => Buffer.concat([Buffer.from(BigUint64Array.of(length).buffer), Buffer.from('{"a":')]);
    const oversized = written("oversized", claiming(2n ** 31n));
    truncateSync(oversized, 3e9);
    const paths = [
      written("cut", claiming(90_000_000n)),
      written("short", safetensorsWith({ a: entry("F32", [1e8], 0, 4e8) })),
      written("overlap", safetensorsWith({ a: entry("U8", [2], 0, 2), b: entry("U8", [2], 1, 3) }, [1, 2, 3])),
      oversized,
    ];
    const program = `import { openSafetensors } from "cotangent/io";
      for (const path of process.argv.slice(1)) await openSafetensors(path).catch((error) => console.log(error.message));
      console.log(process.memoryUsage().rss);`;
    const flags = ["--max-old-space-size=40", "--input-type=module", "-e"];
    const lines = `${execFileSync(process.execPath, [...flags, program, ...paths])}`.trim().split("\n");
    expect(Number(lines.pop())).toBeLessThan(100e6);
    expect(lines).toEqual(
      [/truncated/, /truncated/, /an overlap/, /past the size limit/].map((cause) => expect.stringMatching(cause)),
    );
  });

  test("says what is wrong with a path, a name, or a file that has changed", async () => {
    await expect(openSafetensors(join(root, "none"))).rejects.toMatchObject({ code: "ENOENT" });
    await expect(openSafetensors(root)).rejects.toThrow(/is not a file/);
    const file = await openSafetensors(written("changing", encodeSafetensors({ a: [1] })));
    await expect(file.read("b")).rejects.toThrow(/has no "b"; its names are \["a"\]/);
    written("changing", encodeSafetensors({ a: [1, 2] }));
    await expect(file.read("a")).rejects.toThrow(/has changed since it was opened/);
  });
});

describe("a sharded index", () => {
  const [first, second] = [encodeSafetensors({ a: [1], b: [2] }), encodeSafetensors({ c: [3] })];
  written("secret", second);

  test("opens only the shards that are read", async () => {
    written("model/1", first);
    const file = await openSafetensors(
      written("model/index.json", `\ufeff${indexOf({ a: "1", c: "parts/2", d: "1" })}`),
    );
    expect([file.names, file.metadata]).toEqual([["a", "c", "d"], { total_size: "12" }]);
    expect((await file.read("a")).toArray()).toEqual([1]);
    await expect(file.read("d")).rejects.toThrow(/model\/1: the file has no "d"/);
    await expect(file.read("c")).rejects.toMatchObject({ code: "ENOENT" });
    written("model/parts/2", second);
    expect((await file.read("c")).toArray()).toEqual([3]);
  });

  test("may be links into one store, as in Hugging Face's cache", async () => {
    mkdirSync(join(root, "cache/snapshot"), { recursive: true });
    symlinkSync(written("cache/blobs/x", first), join(root, "cache/snapshot/1"));
    symlinkSync(written("cache/blobs/y", indexOf({ b: "1" })), join(root, "cache/snapshot/index.json"));
    expect(await readFrom(join(root, "cache/snapshot/index.json"), "b")).toEqual([2]);
  });

  test.each(["../secret", "x/../../secret", join(root, "secret"), "../other-2/secret", "link", "", ".", 5])(
    "cannot name %j",
    async (shard) => {
      const path = written("other/index.json", indexOf({ c: shard }));
      written("other-2/secret", second);
      if (shard === "link") symlinkSync("../secret", join(root, "other/link"));
      await expect(openSafetensors(path)).rejects.toThrow(/outside its folder/);
    },
  );

  test("must have a weight_map", async () => {
    await expect(openSafetensors(written("config.json", "null"))).rejects.toThrow(/no "weight_map"/);
  });
});
