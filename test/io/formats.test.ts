import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { ones, tensor } from "cotangent";
import { decodeNpy, decodeNpz, decodeSafetensors, encodeNpy, encodeNpz, encodeSafetensors } from "cotangent/io";
import { build } from "esbuild";
import fc from "fast-check";
import { zipSync } from "fflate";
import { describe, expect, test } from "vitest";
import { anyName, anyTensor, check, contents, contentsByName, safetensorsWith } from "./support.js";

const fixture = (name) => readFileSync(new URL(`../fixtures/formats/${name}`, import.meta.url));
const expected = JSON.parse(fixture("expected.json").toString());

function read(name, bytes) {
  if (name.endsWith(".npy")) return contents(decodeNpy(bytes));
  return Object.fromEntries(
    contentsByName(name.endsWith(".npz") ? decodeNpz(bytes) : decodeSafetensors(bytes).tensors),
  );
}

function npyWith(fields, data = []) {
  const header = Buffer.from(`\x93NUMPY\x01\x00${String.fromCharCode(fields.length)}\x00${fields}`, "latin1");
  return Buffer.concat([header, Buffer.from(data)]);
}

const npyOf = (descr, shape, data) => npyWith(`{'descr': ${descr}, 'fortran_order': False, 'shape': ${shape}, }`, data);

describe("files from NumPy and PyTorch", () => {
  test.each(Object.keys(expected))("%s reads at any alignment, and is copied", (name) => {
    for (const shift of [0, 1, 3]) {
      const bytes = Buffer.concat([Buffer.alloc(shift), fixture(name)]).subarray(shift);
      expect(read(name, bytes)).toEqual(expected[name]);
      expect(bytes).toEqual(fixture(name));
    }
    expect(read(name, Uint8Array.from(fixture(name)).buffer)).toEqual(expected[name]);
  });

  test("every numeric dtype, byte order, memory order and header version", () => {
    const arrays = Object.entries(decodeNpz(fixture("more.npz")));
    expect(arrays).toHaveLength(26);
    const dtypes = {
      u4: "uint32",
      u8: "uint32",
      f2: "float16",
      f4: "float32",
      f8: "float64",
      c8: "complex64",
      c16: "complex128",
    };
    for (const [name, x] of arrays) {
      const data = Array.from({ length: 24 }, (_, i) => (name[0] === "c" ? [i, 0 - 2 * i] : i)).flat();
      expect(contents(x), name).toEqual({ dtype: dtypes[name.split(" ")[0]] ?? "int32", shape: [2, 3, 4], data });
    }
  });

  test.each(["float32", "float16", "complex64", "bool", "scalar", "empty"])(
    "%s.npy is written as NumPy writes it",
    (name) => {
      const bytes = fixture(`${name}.npy`);
      expect(Buffer.from(encodeNpy(decodeNpy(bytes)))).toEqual(bytes);
    },
  );

  test("headers from other writers", () => {
    const bytes = npyWith(`{"shape":(2L,),\n "fortran_order":True,"descr":"?"}`, [0, 7]);
    expect(decodeNpy(bytes).data()).toEqual(Uint8Array.of(0, 1));
    const zipped = zipSync({ run: { "a.npy": bytes }, __MACOSX: { "._a.npy": Uint8Array.of(1) } });
    expect(Object.keys(decodeNpz(zipped))).toEqual(["run/a"]);
  });

  test("8-bit floats widen exactly", () => {
    const values = (dtype, bytes) => [
      ...decodeSafetensors(safetensorsWith({ x: { dtype, shape: [4], data_offsets: [0, 4] } }, bytes)).tensors.x.data(),
    ];
    expect(values("F8_E4M3", [1, 0xb8, 0x7e, 0x7f])).toEqual([2 ** -9, -1, 448, Number.NaN]);
    expect(values("F8_E5M2", [1, 0xbc, 0x7b, 0x7c])).toEqual([2 ** -16, -1, 57344, Infinity]);
  });

  test("a tensor does not change with the bytes that it came from", () => {
    const bytes = encodeSafetensors({ x: ones([4]) });
    const { x } = decodeSafetensors(bytes).tensors;
    bytes.fill(0);
    expect(x.sum().item()).toBe(4);
  });
});

describe("round trips", () => {
  const named = fc.array(fc.tuple(anyName, anyTensor), { maxLength: 4 }).map(Object.fromEntries);

  test("npy", () =>
    check(fc.property(anyTensor, (x) => void expect(contents(decodeNpy(encodeNpy(x)))).toEqual(contents(x)))));

  test("npz", () =>
    check(
      fc.property(named, fc.boolean(), (tensors, compress) => {
        expect(contentsByName(decodeNpz(encodeNpz(tensors, { compress })))).toEqual(contentsByName(tensors));
      }),
    ));

  test("safetensors", () =>
    check(
      fc.property(named, fc.array(fc.tuple(anyName, fc.string())).map(Object.fromEntries), (tensors, metadata) => {
        const decoded = decodeSafetensors(encodeSafetensors(tensors, metadata));
        expect(contentsByName(decoded.tensors)).toEqual(contentsByName(tensors));
        expect(Object.entries(decoded.metadata)).toEqual(Object.entries(metadata));
        expect(Object.getPrototypeOf(decoded.tensors)).toBe(Object.prototype);
      }),
    ));

  test("a large compressed member", () => {
    const x = tensor(Int32Array.from({ length: 400_000 }, (_, i) => i % 1000));
    expect(
      decodeNpz(encodeNpz({ x }, { compress: true }))
        .x.equal(x)
        .all()
        .item(),
    ).toBe(1);
  });
});

describe("damaged files", () => {
  const files = ["int64.npy", "compressed.npz", "stored.npz", "torch.safetensors"];

  test.each(files)("every truncation of %s is refused by name", (name) => {
    const bytes = fixture(name);
    for (let length = 0; length < bytes.length; length++)
      expect(() => read(name, bytes.subarray(0, length))).toThrow(/^decode\w+: .*(truncated|is not a )/);
  });

  test.each(files)("a changed byte in %s gives tensors or a named error, and in a zip never other tensors", (name) => {
    const original = fixture(name);
    const changes = fc.tuple(fc.nat(original.length - 1), fc.integer({ min: 1, max: 255 }));
    check(
      fc.property(changes, ([at, flip]) => {
        const bytes = Uint8Array.from(original);
        bytes[at] ^= flip;
        let result: unknown;
        try {
          result = read(name, bytes);
        } catch (error) {
          return void expect(error.message).toMatch(/^decode\w+: /);
        }
        if (name.endsWith(".npz")) expect(result).toEqual(expected[name]);
      }),
      1500,
    );
  });

  test("npy", () => {
    const long = (value) => new Uint8Array(BigInt64Array.of(-1n, value).buffer);
    expect(decodeNpy(npyOf("'<i8'", "(2,)", long(-(2n ** 31n)))).toArray()).toEqual([-1, -(2 ** 31)]);
    for (const [bytes, message] of [
      [npyOf("'<i8'", "(2,)", long(2n ** 31n)), /int64 value 2147483648 at index 1 does not fit/],
      [npyOf("'<u8'", "(2,)", long(0n)), /uint64 value 18446744073709551615/],
      [npyOf("'|O'", "(1,)"), /pickled/],
      [npyOf("[('a', '<f4')]", "(1,)"), /structured/],
      [npyOf("'<U3'", "(1,)"), /dtype "<U3" is not supported/],
      [npyOf("'<f4'", "(1000000, 1000000)"), /size limit/],
      [npyOf("'<f4'", "(100000000,)"), /truncated.*400000000 bytes, but there are 0/],
      [npyOf("'<f4'", "(1,)", [0, 0, 0, 0, 0]), /inconsistent/],
      [npyOf("'<f4'", "(-1,)"), /shape is \[-1\]/],
      [npyOf("'<f4'", "(1.5,)"), /not a dictionary/],
      [npyOf("'<f4'", `(${"1,".repeat(33)})`), /33 axes/],
      [fixture("stored.npz"), /use decodeNpz/],
      ["weights.npy", /expected the bytes of a file/],
    ])
      expect(() => decodeNpy(bytes)).toThrow(message);
  });

  test("npz", () => {
    const one = encodeNpy(ones([1]));
    expect(() => decodeNpz(zipSync({ "a.npy": one, a: one }))).toThrow(/"a": two arrays/);
    expect(() => decodeNpz(zipSync({ "o.npy": npyOf("'|O'", "(1,)") }))).toThrow(/"o": .*pickled/);
    // Its last byte is damaged too: an error about the header shows that the rest was never unzipped.
    const bomb = zipSync({ "a.npy": Buffer.concat([one, Buffer.alloc(2 ** 23)]) });
    bomb[Buffer.from(bomb).indexOf("PK\x01\x02") - 1] ^= 255;
    expect(() => decodeNpz(bomb)).toThrow(/"a": the file is inconsistent/);
  });

  test("safetensors", () => {
    const entry = (start, end, fields = {}) => ({ dtype: "U8", shape: [2], data_offsets: [start, end], ...fields });
    for (const [header, message] of [
      [{ a: entry(0, 2), b: entry(1, 3) }, /"b": .*overlap/],
      [{ a: entry(2, 4) }, /gap/],
      [{ a: entry(0, 2) }, /inconsistent/],
      [{ a: entry(0, 4) }, /take 2 bytes/],
      [{ a: entry(0, "4") }, /offsets/],
      [{ a: entry(0, 4, { dtype: "F4" }) }, /dtype "F4"/],
      [{ a: entry(0, 4, { shape: [2 ** 40] }) }, /size limit/],
      [{ a: null }, /dtype undefined/],
      [{ __metadata__: { step: 1 } }, /must be strings/],
      ["{,}", /not valid JSON/],
    ])
      expect(() => decodeSafetensors(safetensorsWith(header, [1, 2, 3, 4]))).toThrow(message);
    expect(() => decodeSafetensors(safetensorsWith({}).fill(255, 0, 8))).toThrow(/size limit of 100 MB/);
    expect(() => decodeSafetensors(Buffer.from("version https://git-lfs"))).toThrow(/starts with "version/);
  });
});

test("what cannot be written is refused by name", () => {
  expect(() => encodeSafetensors({ __metadata__: ones([1]) })).toThrow(/reserves/);
  expect(() => encodeSafetensors({}, { step: 1 })).toThrow(/"step" is 1/);
  expect(() => encodeSafetensors({ layer: { w: ones([1]) } })).toThrow(/"layer": expected a tensor/);
  for (const encode of [encodeNpz, encodeSafetensors])
    expect(() => encode({ w: ones(Array(33).fill(1)) })).toThrow(/"w": the shape has 33 axes/);
  const large = ones([2 ** 29 - 1]);
  expect(() => encodeNpz({ a: large, b: large, c: large })).toThrow(/^encodeNpz: .* size limit of 4 GiB/);
  expect(() => encodeNpz(ones([1]))).toThrow(/tensors by name/);
  expect(() => encodeNpz({ "\ud800": 1 })).toThrow(/UTF-8/);
});

test("the entry point bundles for browsers", async () => {
  const entryPoints = [fileURLToPath(new URL("../../src/entries/io.ts", import.meta.url))];
  const result = await build({
    entryPoints,
    bundle: true,
    minify: true,
    format: "esm",
    platform: "browser",
    write: false,
  });
  expect([result.errors, result.warnings]).toEqual([[], []]);
});
