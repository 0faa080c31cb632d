/** The released commit. Programs written against it keep working. */
export const RELEASE = "d9fef3b";

const INTERNAL = "it imports from src/, which is not public";
const UNTAKEN_BRANCH = "it pins the NaN gradient of where(x > 0, sqrt(x), 0), which is now 0";
const NEEDS_FUNCTION = "it runs over all of linalg, and calls this new function without its second argument";

/** Released test files that cannot run on the built package, and why. Their heirs run in `npm test`. */
export const EXCLUDED_FILES = {
  "proptest/suite/corruptions.test.ts": INTERNAL,
  "proptest/suite/declarations.test.ts": INTERNAL,
  "proptest/suite/dtypes.test.ts": INTERNAL,
  "proptest/suite/programs.test.ts": INTERNAL,
  "proptest/suite/registry.test.ts": INTERNAL,
  "test/ad/transpose.test.ts": INTERNAL,
  "test/gpu/browser.test.ts": INTERNAL,
  "test/gpu/numerics.test.ts": INTERNAL,
  "test/gpu/primitives.test.ts": INTERNAL,
  "test/gpu/resources.test.ts": INTERNAL,
  "test/math/accuracy.test.ts": INTERNAL,
  "test/math/exact.test.ts": INTERNAL,
  "test/math/storage.test.ts": INTERNAL,
  "test/optim/searches.test.ts": INTERNAL,
  "test/package/exports.test.ts": INTERNAL,
  "test/playground/playground.test.ts": "it tests the playground, which is not in the package",
};

/**
 * Released tests that must now fail, by file and full name, and why. Only a test that pinned a wrong result, or a
 * refusal that has been lifted, or that lists the exports and so meets a new one, belongs here. One that passes again is an error too, so the list cannot go stale.
 */
export const EXPECTED_FAILURES = {
  "proptest/suite/checker.test.ts": {
    'wrong rules fail NaN from an untaken branch in ["reverse"]': UNTAKEN_BRANCH,
    'wrong rules fail NaN from an untaken branch in ["forward","reverse"]': UNTAKEN_BRANCH,
  },
  "test/ad/inspect.test.ts": {
    "detectAnomalies blames a backward NaN on the forward call, under plain": UNTAKEN_BRANCH,
    "detectAnomalies blames a backward NaN on the forward call, under jit": UNTAKEN_BRANCH,
    "detectAnomalies blames a backward NaN on the forward call, under vmap": UNTAKEN_BRANCH,
  },
  "test/linalg/inputs.test.ts": {
    "polar refuses what is no real matrix, by name":
      "it runs over all of linalg, and takes this new function to need a square matrix",
    "symmetricFunction a NaN or an infinity spoils all of its own matrix of 3 rows, and no other": NEEDS_FUNCTION,
    "symmetricFunction a NaN or an infinity spoils all of its own matrix of 35 rows, and no other": NEEDS_FUNCTION,
    "symmetricFunction takes the empty shape [0,0], with derivatives": NEEDS_FUNCTION,
    "symmetricFunction takes the empty shape [0,3,3], with derivatives": NEEDS_FUNCTION,
    "symmetricFunction takes the empty shape [2,0,0], with derivatives": NEEDS_FUNCTION,
    "symmetricFunction gives float32 input a float32 result": NEEDS_FUNCTION,
    "symmetricFunction gives float16 input a float16 result": NEEDS_FUNCTION,
    "symmetricFunction gives bfloat16 input a bfloat16 result": NEEDS_FUNCTION,
    "symmetricFunction gives int32 input a float32 result": NEEDS_FUNCTION,
    "symmetricFunction leaves its input as it was": NEEDS_FUNCTION,
  },
  "test/gpu/placement.test.ts": {
    "what the GPU refuses linalg.symmetricFunction, by name": NEEDS_FUNCTION,
  },
  "test/jit/control.test.ts": {
    "whileLoop needs maxSteps for reverse mode under jit": "it pins a refusal that has been lifted",
  },
  "test/networks/layers.test.ts": {
    "refuses with /attention: .* size limit/": "it pins the refusal of 100,000 tokens, which now fit",
  },
  "test/io/formats.test.ts": {
    "the entry point bundles for browsers": "it bundles a file of src/, which is not public",
  },
};
