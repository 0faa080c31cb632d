// Trains a small transformer to predict the next character of a text file, and then samples from it with a key-value cache.
// node examples/char-transformer.js file.txt [--steps 1000] [--length 400] [--prompt text] [--temperature 0.7]
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { SingleBar } from "cli-progress";
import {
  arange,
  attention,
  crossEntropy,
  dynamicUpdateSlice,
  gelu,
  jit,
  layerNorm,
  ones,
  random,
  tensor,
  valueAndGrad,
  where,
  whileLoop,
  zeros,
} from "cotangent";
import { adamw, applyUpdates, chain, clipByGlobalNorm, warmupCosineDecaySchedule } from "cotangent/optim";

const BATCH = 16;
const CONTEXT = 64;
const WIDTH = 64;
const HEADS = 4;
const LAYERS = 2;

const {
  values: flags,
  positionals: [path],
} = parseArgs({
  allowPositionals: true,
  options: {
    steps: { type: "string", default: "1000" },
    length: { type: "string", default: "400" },
    prompt: { type: "string" },
    temperature: { type: "string", default: "0.7" },
  },
});
if (!path) throw new Error("name a text file to learn from: node examples/char-transformer.js file.txt");
const [steps, length] = ["steps", "length"].map((flag) => {
  if (/^[1-9]\d*$/.test(flags[flag])) return Number(flags[flag]);
  throw new Error(`--${flag} is "${flags[flag]}"; give a whole number, 1 or more`);
});
const temperature = Number(flags.temperature);
if (!(temperature > 0)) throw new Error(`--temperature is "${flags.temperature}"; give a number above 0`);

const text = new TextDecoder().decode(readFileSync(path));
const alphabet = [...new Set(text)].sort();
const codes = new Map(alphabet.map((character, code) => [character, code]));
const encode = (string) =>
  Int32Array.from(string, (character) => {
    if (codes.has(character)) return codes.get(character);
    throw new Error(`--prompt has "${character}", which is not in ${path}`);
  });
const corpus = tensor(encode(text));
if (corpus.size <= CONTEXT) throw new Error(`${path} has ${corpus.size} characters; give more than ${CONTEXT}`);
const prompt = encode(flags.prompt || alphabet[corpus.slice(0).item()]);

function initialise(key) {
  let drawn = 0;
  const weights = (...shape) => random.normal(random.foldIn(key, drawn++), shape, { std: 0.05 });
  const norm = () => ({ scale: ones([WIDTH]), offset: zeros([WIDTH]) });
  return {
    characters: weights(alphabet.length, WIDTH),
    positions: weights(CONTEXT, WIDTH),
    blocks: Array.from({ length: LAYERS }, () => ({
      beforeAttention: norm(),
      queryKeyValue: weights(WIDTH, 3 * WIDTH),
      merge: weights(WIDTH, WIDTH),
      beforeMlp: norm(),
      up: weights(WIDTH, 4 * WIDTH),
      down: weights(4 * WIDTH, WIDTH),
    })),
    beforeOutput: norm(),
    output: weights(WIDTH, alphabet.length),
  };
}

const normalise = ({ scale, offset }, x) => layerNorm(x, scale, offset);

/** `attend(q, k, v)` mixes the tokens, each operand being `[batch, HEADS, tokens, WIDTH / HEADS]`. */
function block(x, params, attend) {
  const heads = normalise(params.beforeAttention, x)
    .matmul(params.queryKeyValue)
    .reshape([...x.shape.slice(0, 2), 3 * HEADS, WIDTH / HEADS]);
  const mixed = attend(...heads.transpose([0, 2, 1, 3]).split(3, 1));
  const attended = x.add(mixed.transpose([0, 2, 1, 3]).reshape(x.shape).matmul(params.merge));
  return attended.add(gelu(normalise(params.beforeMlp, attended).matmul(params.up)).matmul(params.down));
}

/** The logits of the character that follows each of `[batch, tokens]` characters. `attend` also gets the layer's number. */
function predict(params, characters, positions, attend) {
  const x = params.blocks.reduce(
    (h, weights, layer) => block(h, weights, (q, k, v) => attend(q, k, v, layer)),
    params.characters.take(characters).add(params.positions.take(positions)),
  );
  return normalise(params.beforeOutput, x).matmul(params.output);
}

function loss(params, key) {
  const places = random.randint(key, [BATCH, 1], 0, corpus.size - CONTEXT).add(arange(CONTEXT));
  const causal = (q, k, v) => attention(q, k, v, { causal: true });
  return crossEntropy(predict(params, corpus.take(places), arange(CONTEXT), causal), corpus.take(places.add(1))).mean();
}

const optimiser = chain(
  clipByGlobalNorm(1),
  adamw(warmupCosineDecaySchedule(1e-3, 8e-3, Math.floor(steps / 10), steps), { weightDecay: 0.01 }),
);
const update = jit((params, state, key) => {
  const [value, gradients] = valueAndGrad(loss)(params, key);
  const [updates, nextState] = optimiser.update(gradients, state, params);
  return [applyUpdates(params, updates), nextState, value];
});

const [weightsKey, batchKey, sampleKey] = random.split(random.key(0), 3);
let params = initialise(weightsKey);
let state = optimiser.init(params);
const losses = [];
const bar = new SingleBar({
  format: "{bar} step {value}/{total}  loss {loss}  {eta_formatted} left",
  stream: process.stdout,
  noTTYOutput: true,
  notTTYSchedule: 5000,
});
bar.start(steps, 0, { loss: "" });
for (let step = 0; step < steps; step++) {
  const [nextParams, nextState, value] = update(params, state, random.foldIn(batchKey, step));
  [params, state] = [nextParams, nextState];
  bar.update(losses.push(value.item()), { loss: value.item().toFixed(3) });
  // Lets the bar draw.
  await new Promise(setImmediate);
}
bar.stop();
console.log(`first loss ${losses[0].toFixed(3)}, last loss ${losses.at(-1).toFixed(3)} nats per character\n`);

/**
 * Reads the character at `cursor` into the cache at `position`, and draws the next unless that is `known`. The cache and the
 * text are updated in place. When the cache is full, reading starts again half a context back.
 */
function advance(params, key, { text, known, cursor, position, caches }) {
  const updated = [];
  const attend = (q, k, v, layer) => {
    updated[layer] = [k, v].map((row, i) => dynamicUpdateSlice(caches[layer][i], row, [0, 0, position, 0]));
    return attention(q, ...updated[layer], { mask: arange(CONTEXT).lessEqual(position) });
  };
  const logits = predict(params, text.take(cursor).reshape([1, 1]), position, attend).reshape([-1]);
  const next = cursor.add(1);
  const drawn = random.categorical(random.foldIn(key, next), logits.div(temperature));
  const isFull = position.equal(CONTEXT - 1);
  return {
    text: dynamicUpdateSlice(text, where(next.less(known), text.take(next), drawn).reshape([1]), [next]),
    known: known.maximum(next.add(1)),
    cursor: where(isFull, next.sub(CONTEXT / 2), next),
    position: where(isFull, 0, position.add(1)),
    caches: updated,
  };
}

const generate = jit((params, start, key) => {
  const empty = zeros([1, HEADS, CONTEXT, WIDTH / HEADS]);
  const [known, cursor, position] = [start.size, 0, 0].map((count) => tensor(count, { dtype: "int32" }));
  const init = {
    text: start.pad([[0, length]]),
    known,
    cursor,
    position,
    caches: params.blocks.map(() => [empty, empty]),
  };
  return whileLoop(
    (state) => state.known.less(start.size + length),
    (state) => advance(params, key, state),
    init,
  ).text;
});
console.log(Array.from(generate(params, prompt, sampleKey).data(), (code) => alphabet[code]).join(""));
