import {
  chmodSync,
  lstatSync,
  mkdtempSync,
  promises,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { arange, grad, jit, ones, random, Tensor, tensor, tree } from "cotangent";
import { batches, decodeSafetensors, encodeSafetensors, load, save } from "cotangent/io";
import { adam, applyUpdates } from "cotangent/optim";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { anyName, anyTensor, check, contents, DTYPES } from "./support.js";

let folder: string;
let path: string;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "cotangent-"));
  path = join(folder, "run.safetensors");
});
afterEach(() => {
  vi.restoreAllMocks();
  syncBuiltinESMExports();
  rmSync(folder, { recursive: true });
});

/** Plain data that tells apart everything that a checkpoint must keep. */
function plain(value) {
  if (value instanceof Tensor) return ["tensor", contents(value), value.type.weak];
  if (typeof value !== "object" || value === null) return value;
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return [Object.getPrototypeOf(value).constructor.name, entries.map(([key, child]) => [key, plain(child)])];
}

class Dense {
  constructor(w) {
    this.w = w;
  }
}
tree.register(Dense);

describe("save and load", () => {
  test("keep the value of a tree.constant, with no model", async () => {
    await save(path, { w: tensor([1]), rate: tree.constant(0.1) });
    const loaded = await load(path);
    expect([loaded.rate.value, tree.leaves(loaded).length]).toEqual([0.1, 1]);
  });

  test("any tree comes back as it was", async () => {
    const constant = fc.oneof(
      fc.double(),
      anyName,
      fc.boolean(),
      fc.bigInt(),
      fc.constantFrom(null, undefined, -0, Number.NaN),
    );
    const { node } = fc.letrec((tie) => ({
      node: fc.oneof(
        { maxDepth: 3 },
        fc.oneof(
          anyTensor,
          constant,
          fc.double().map((value) => tensor(value)),
        ),
        fc.array(tie("node"), { maxLength: 3 }),
        fc.array(fc.tuple(anyName, tie("node")), { maxLength: 3 }).map(Object.fromEntries),
        fc.array(fc.tuple(constant, tie("node")), { maxLength: 3 }).map((entries) => new Map(entries)),
      ),
    }));
    await check(
      fc.asyncProperty(node, async (value) => {
        await save(path, value);
        expect(plain(await load(path))).toEqual(plain(value));
      }),
      80,
    );
  });

  test("a version-1 file still reads", async () => {
    const like = { model: new Dense(null) };
    const loaded = await load(new URL("../fixtures/checkpoints/version-1.safetensors", import.meta.url), { like });
    expect(plain(loaded)).toEqual(
      plain({
        model: new Dense(
          tensor([
            [1, 2],
            [3, 4],
          ]),
        ),
        dtypes: DTYPES.map((dtype) => tensor([1, 0], { dtype })),
        weak: tensor(0.1),
        position: { epoch: 2, index: 64 },
        constants: ["größe", true, null, undefined, 2n ** 70n, Number.NaN, -Infinity, -0],
        byId: new Map([
          [1, ones([1])],
          ["1", ones([0, 2])],
        ]),
      }),
    );
  });

  test("tensors are named by their paths, without collisions", async () => {
    const x = ones([1]);
    await save(path, { layers: [{ w: x }], "layers.0": { w: x }, __metadata__: x });
    const { tensors, metadata } = decodeSafetensors(readFileSync(path));
    expect(Object.keys(tensors)).toEqual(["layers.0.w", "layers.0.w#2", "__metadata__#2"]);
    expect(metadata["cotangent.version"]).toBe("1");
  });

  test("instances are rebuilt from a like tree", async () => {
    await save(path, [new Dense(tensor([5]))]);
    await expect(load(path)).rejects.toThrow(/tree\.0 was an instance.*like/);
    await expect(load(path, { like: [Object.assign(new Dense(0), { b: 0 })] })).rejects.toThrow(/fields w, but/);
    expect(plain(await load(path, { like: [new Dense(0)] }))).toEqual(plain([new Dense(tensor([5]))]));
  });

  test("buffers of another device are awaited, and load uploads to one", async () => {
    const device = {
      name: "remote",
      upload: (array, type) => ({
        backend: device,
        type,
        size: array.length,
        holders: 0,
        read: () => new Promise((resolve) => setTimeout(resolve, 1, array)),
      }),
    };
    await save(path, { x: tensor([1.5, 2], { dtype: "bfloat16", device }) });
    const { x } = await load(path, { device });
    expect([x.device, x.dtype, [...(await x.read())]]).toEqual([device, "bfloat16", [1.5, 2]]);
    expect(() => encodeSafetensors({ x })).toThrow(/on remote.*await save/);
  });

  test("saves that are not awaited hold the values of their call, and land in order", async () => {
    const step = jit((x) => x.add(1), { donateArgnums: 0 });
    const x = arange(0, 100_000, 1, { dtype: "float32" });
    const other = join(folder, "other");
    const pending = [save(other, x), save(path, x), save(path, "last")];
    step(x);
    await Promise.all(pending);
    expect([(await load(other)).slice(0).item(), await load(path)]).toEqual([0, "last"]);
  });

  test("the previous file is whole during a write, and after one that fails", async () => {
    await save(path, "before");
    const seen = [];
    vi.spyOn(promises, "writeFile").mockImplementation(async (file, parts) => {
      await file.write(parts[0]);
      seen.push(await load(path));
      throw Object.assign(new Error("no space left on device"), { code: "ENOSPC", syscall: "write" });
    });
    syncBuiltinESMExports();
    await expect(save(path, ones([9]))).rejects.toMatchObject({
      code: "ENOSPC",
      message: expect.stringMatching(/^save: /),
    });
    expect([...seen, await load(path), readdirSync(folder)]).toEqual(["before", "before", ["run.safetensors"]]);
  });

  test.runIf(process.platform !== "win32")("links and permissions are kept", async () => {
    const link = join(folder, "latest");
    await save(path, 1);
    chmodSync(path, 0o666);
    symlinkSync(path, link);
    await save(link, 2);
    expect([await load(path), lstatSync(link).isSymbolicLink(), statSync(path).mode & 0o777]).toEqual([2, true, 0o666]);
  });

  test("bad input is refused by name", async () => {
    const disposed = ones([2]);
    disposed.dispose();
    await expect(save(path, { act: Math.tanh })).rejects.toThrow(/tree\.act is a function/);
    await expect(save(path, new Map([[{}, 1]]))).rejects.toThrow(/a key of tree is an object/);
    await expect(save(path, [disposed])).rejects.toThrow(/save: this tensor was disposed/);
    await expect(save({}, path)).rejects.toThrow(/the path is an object/);
    await expect(save(folder, 1)).rejects.toThrow(/not a regular file/);
    await expect(save(join(folder, "missing", "run"), 1)).rejects.toThrow(/save: cannot write/);
    await expect(load(path)).rejects.toMatchObject({ code: "ENOENT" });
    const version = (outline) => ({ "cotangent.version": "1", "cotangent.tree": outline });
    for (const [metadata, message] of [
      [{}, /not written by save/],
      [{ "cotangent.version": "2" }, /version "2".*upgrade/],
      [version("["), /not valid JSON/],
      [version('{"tensor":"y"}'), /"y", which is missing/],
      [version('{"date":0}'), /tag "date"/],
      [version("null"), /"x" has no place/],
    ]) {
      writeFileSync(path, encodeSafetensors({ x: 1 }, metadata));
      await expect(load(path)).rejects.toThrow(message);
    }
    writeFileSync(path, readFileSync(path).subarray(0, -1));
    await expect(load(path)).rejects.toThrow(/truncated/);
  });
});

describe("batches", () => {
  const ids = (count, options) =>
    Array.from(batches(arange(count), options), ([x, position]) => [x.toArray(), position]);

  test("each epoch gives every example once, in a new order, with the leaves in step", () => {
    const data = { x: arange(20).reshape([10, 2]), y: Int32Array.from({ length: 10 }, (_, i) => 2 * i) };
    const all = [...batches(data, { batchSize: 4, key: random.key(1), epochs: 2 })].map(([batch]) => batch);
    expect(all.map(({ y }) => y.size)).toEqual([4, 4, 2, 4, 4, 2]);
    for (const { x, y } of all) expect(x.slice(null, 0).toArray()).toEqual(y.toArray());
    const epochs = [all.slice(0, 3), all.slice(3)].map((epoch) => epoch.flatMap(({ y }) => y.toArray()));
    expect(epochs[0]).not.toEqual(epochs[1]);
    for (const epoch of epochs) expect(epoch.sort((a, b) => a - b)).toEqual([...data.y]);
  });

  test("without a key they come in order", () => {
    expect(ids(5, { batchSize: 2, dropLast: true })).toEqual([
      [[0, 1], { epoch: 0, index: 2 }],
      [[2, 3], { epoch: 1, index: 0 }],
    ]);
  });

  test("every position resumes exactly", () => {
    for (const [batchSize, dropLast] of [
      [2, false],
      [3, false],
      [3, true],
      [9, false],
    ]) {
      const options = { batchSize, dropLast, key: random.key(2), epochs: 3 };
      const whole = ids(8, options);
      for (const [i, [, position]] of whole.entries())
        expect(ids(8, { ...options, position: JSON.parse(JSON.stringify(position)) })).toEqual(whole.slice(i + 1));
    }
  });

  test("bad input is refused at the call", () => {
    expect(() => batches({ x: ones([3]), y: ones([4]) }, { batchSize: 1 })).toThrow(/data\.y is float32\[4\]/);
    expect(() => batches([1, 2], { batchSize: 1 })).toThrow(/data\[0\] is a scalar/);
    expect(() => batches(ones([3]), { batchSize: 0 })).toThrow(/batchSize is 0/);
    expect(() => batches(ones([3]), { batchSize: 4, dropLast: true })).toThrow(/no batch of 4/);
    expect(() => batches(ones([3]), { batchSize: 1, position: 2 })).toThrow(/position is 2/);
    expect(() => batches(ones([3]), { batchSize: 1, position: { epoch: 1, index: 1 } })).toThrow(/past the end/);
    expect(() => batches(ones([3]), { batchSize: 1, key: 0 })).toThrow(/key/);
  });
});

test("a run that is saved and resumed ends with the same bits", async () => {
  const optimizer = adam(0.1);
  const step = jit(({ params, state }, x) => {
    const [updates, next] = optimizer.update(grad((p) => x.mul(p.w).add(p.b).sin().mean())(params), state);
    return { params: applyUpdates(params, updates), state: next };
  });
  const train = (run, steps) => {
    for (const [x, position] of batches(arange(10), {
      batchSize: 5,
      key: run.key,
      position: run.position,
      epochs: 4,
    })) {
      run = { ...run, model: step(run.model, x), position };
      if (--steps === 0) break;
    }
    return run;
  };
  const params = { w: ones([1]), b: 0.5 };
  const start = { model: { params, state: optimizer.init(params) }, key: random.key(3), position: null };
  await save(path, train(start, 3));
  expect(plain(train(await load(path), Infinity))).toEqual(plain(train(start, Infinity)));
});
