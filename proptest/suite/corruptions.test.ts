import { checkPrimitive } from "cotangent/proptest";
import { afterAll, expect, test } from "vitest";
import { changesDerivative, fingerprint, mutantsOf } from "./corruptions.js";
import { builtIn } from "./registry.js";

const tally = { made: 0, changing: 0, caught: 0 };

test.each(builtIn.filter((primitive) => primitive.backward))("corruptions of $name are caught", (original) => {
  const right = { forward: [...fingerprint(original, "forward")], reverse: [...fingerprint(original, "reverse")] };
  const missed = [];
  let changing = 0;
  for (const mutant of mutantsOf(original)) {
    const { label, mode, primitive } = mutant;
    tally.made++;
    if (!changesDerivative(mutant, right[mode])) continue;
    changing++;
    try {
      // In its own mode alone, so that finite differences must catch it, and not the adjoint identity.
      checkPrimitive(primitive, { modes: [mode] });
      missed.push(label);
    } catch (error) {
      if (/wrong derivative|must equal zeros/.test(error.message)) tally.caught++;
      else missed.push(`${label} failed for another reason: ${error.message}`);
    }
  }
  tally.changing += changing;
  expect(missed).toEqual([]);
  // The sign, the scale and the seed matter to every rule that is not zero.
  expect(changing).toBeGreaterThanOrEqual(6);
});

afterAll(() => console.log(`${tally.made} corruptions; ${tally.changing} change a derivative; ${tally.caught} caught`));
