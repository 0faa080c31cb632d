// How near a whole 1024² float32 product comes to the bare register tile, and what a second thread adds.
// The three are timed in turn, so that a busy machine slows them alike. Run it with `npm run bench:tile`.
import { jit, random, setThreads, type Tensor } from "../src/entries/index.js";
import { defineTiles } from "../src/kernels/cpu/tile.js";
import { ints } from "../src/kernels/ir/builder.js";
import { WasmModule } from "../src/kernels/wasm/encoder.js";

const [SIZE, ROUNDS] = [1024, 21];
const [ROWS, DEPTH, COLUMNS] = [16, 256, 8];

const module = new WasmModule();
module.importMemory(false);
module.export("run", ints(1), [], (f) =>
  f.for(0, f.params[0], 1, () =>
    f.emit(defineTiles(module, "f32", true)(0, 0, 0, 16384, DEPTH, 32768, 4 * COLUMNS, ROWS, COLUMNS, 0, 49152)),
  ),
);
const env = { memory: new WebAssembly.Memory({ initial: 1, maximum: 1 }) };
const tiles = new WebAssembly.Instance(new WebAssembly.Module(module.encode()), { env }).exports.run as (
  count: number,
) => void;

const [a, b] = random.split(random.key(0)).map((key) => random.uniform(key, [SIZE, SIZE]));
const product = jit((x: Tensor, y: Tensor) => x.matmul(y));

function rate(threads: number, run: () => unknown): number {
  setThreads(threads);
  const start = performance.now();
  run();
  return (2 * SIZE ** 3) / (performance.now() - start) / 1e6;
}

const rounds = Array.from({ length: ROUNDS }, () => ({
  bare: rate(1, () => tiles(SIZE ** 3 / (ROWS * DEPTH * COLUMNS))),
  one: rate(1, () => product(a, b)),
  two: rate(2, () => product(a, b)),
}));
const median = (figure: (round: (typeof rounds)[0]) => number): number =>
  rounds.map(figure).sort((x, y) => x - y)[ROUNDS >> 1];

console.log(`bare tile, in cache: ${median(({ bare }) => bare).toFixed(1)} GFLOP/s`);
console.log(`one thread: ${(100 * median(({ bare, one }) => one / bare)).toFixed(0)}% of that`);
console.log(`two threads: ${median(({ one, two }) => two / one).toFixed(2)} times one`);
