// A small Llama-style model learns one rule. Then low-rank adapters (LoRA) teach it another, while its own weights stay frozen.
import { arange, attention, countNonzero, crossEntropy, grad, jit, ones, random, stack, tree, zeros } from "cotangent";
import { glorotUniform, heNormal, rmsNorm, rotary } from "cotangent/nn";
import { adamw, applyUpdates, multiTransform, setToZero } from "cotangent/optim";

const [VOCABULARY, WIDTH, HIDDEN, HEADS, KEY_HEADS, LAYERS] = [12, 32, 48, 4, 2, 2];
const [FEATURES, RANK, BATCH, TOKENS] = [WIDTH / HEADS, 4, 16, 8];
const PROJECTIONS = {
  query: [WIDTH, WIDTH],
  key: [WIDTH, KEY_HEADS * FEATURES],
  value: [WIDTH, KEY_HEADS * FEATURES],
  output: [WIDTH, WIDTH],
  gate: [WIDTH, HIDDEN],
  up: [WIDTH, HIDDEN],
  down: [HIDDEN, WIDTH],
};

function initialise(key) {
  let draws = 0;
  const next = () => random.foldIn(key, draws++);
  // An adapter starts at zero, so it changes nothing until it is trained.
  const projection = ([inputs, outputs]) => ({
    base: glorotUniform(next(), [inputs, outputs]),
    lora: { a: heNormal(next(), [inputs, RANK]), b: zeros([RANK, outputs]) },
  });
  const layers = Array.from({ length: LAYERS }, () => ({
    norms: ones([2, WIDTH]),
    ...Object.fromEntries(Object.entries(PROJECTIONS).map(([name, shape]) => [name, projection(shape)])),
  }));
  return { embedding: random.normal(next(), [VOCABULARY, WIDTH], { std: 0.3 }), layers, norm: ones([WIDTH]) };
}

const project = (x, { base, lora }) => x.matmul(base).add(x.matmul(lora.a).matmul(lora.b));

function block(x, layer) {
  const [first, second] = layer.norms.unstack();
  const seen = rmsNorm(x, first);
  const [q, k, v] = [layer.query, layer.key, layer.value].map((weights) =>
    project(seen, weights).reshape([BATCH, TOKENS, -1, FEATURES]).swapAxes(1, 2),
  );
  const heads = attention(rotary(q), rotary(k), v, { causal: true });
  const mixed = x.add(project(heads.swapAxes(1, 2).flatten(2), layer.output));
  const h = rmsNorm(mixed, second);
  return mixed.add(project(project(h, layer.gate).silu().mul(project(h, layer.up)), layer.down));
}

const logitsOf = ({ embedding, layers, norm }, tokens) =>
  rmsNorm(layers.reduce(block, embedding.take(tokens)), norm).matmul(embedding.T);

/** The answer at each place is the token `lag` places back. Places that have none are ignored. */
function examples(key, lag) {
  const tokens = random.randint(key, [BATCH, TOKENS], 0, VOCABULARY);
  return [tokens, arange(TOKENS).less(lag).where(-100, tokens.roll(lag, 1))];
}

const loss = (params, [tokens, labels]) => crossEntropy(logitsOf(params, tokens), labels, { ignoreIndex: -100 }).mean();

const accuracy = jit((params, [tokens, labels]) =>
  logitsOf(params, tokens).argmax(-1).equal(labels).sum().div(labels.greaterEqual(0).sum()),
);

const partOf = (params) => tree.mapWithPath((path) => (path.includes("lora") ? "adapters" : "base"), params);

function train(start, optimizers, lag, steps) {
  const optimizer = multiTransform(optimizers, partOf);
  const step = jit((params, state, batch) => {
    const [updates, next] = optimizer.update(grad(loss)(params, batch), state, params);
    return [applyUpdates(params, updates), next];
  });
  let [params, state] = [start, optimizer.init(start)];
  for (let i = 0; i < steps; i++) [params, state] = step(params, state, examples(random.key(i), lag));
  return params;
}

const report = (label, params, lag) =>
  console.log(`${label} ${(100 * accuracy(params, examples(random.key(-1), lag)).item()).toFixed(1)}%`);

const pretrained = train(initialise(random.key(0)), { base: adamw(1e-2), adapters: setToZero() }, 1, 200);
report("accuracy on the first rule", pretrained, 1);
report("on the second, before tuning", pretrained, 2);
const tuned = train(pretrained, { base: setToZero(), adapters: adamw(1e-2) }, 2, 300);
report("on the second, after tuning", tuned, 2);

const changes = tree.mapWithPath(
  (path, a, b) => (path.includes("lora") ? 0 : countNonzero(a.sub(b))),
  pretrained,
  tuned,
);
console.log(`frozen weights that changed ${stack(tree.leaves(changes)).sum().item()}`);
