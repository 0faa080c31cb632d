/** The long run. Each round has one seed, and tries every property with it. */

import { setImmediate } from "node:timers/promises";
import { checkPrimitive } from "cotangent/proptest";
import { primitives } from "cotangent/registry";
import fc from "fast-check";
import { COMPOSITES, checkComposite } from "./composites.js";
import { PROPERTIES } from "./properties.js";

const PROGRAMS_PER_ROUND = 40;

type Job = readonly [kind: string, name: string, run: (seed: number) => void];

const jobs = (): Job[] => [
  ...Object.entries(PROPERTIES).map(
    ([name, property]): Job => [
      "programs",
      name,
      (seed) => fc.assert(property, { seed, numRuns: PROGRAMS_PER_ROUND, includeErrorInReport: true }),
    ],
  ),
  ...primitives().map(
    (primitive): Job => ["primitives", primitive.name, (seed) => checkPrimitive(primitive, { seed })],
  ),
  ...Object.keys(COMPOSITES).map((name): Job => ["composites", name, (seed) => checkComposite(name, seed, 3)]),
];

/** Goes on past failures, and gives whether there were none. */
export async function runRounds(minutes: number, firstSeed: number, only: string): Promise<boolean> {
  const chosen = jobs().filter(([kind, name]) => kind === only || name.includes(only));
  if (chosen.length === 0) {
    console.error(`proptest: nothing matches --only ${only}; give programs, primitives, composites or part of a name`);
    return false;
  }
  const start = performance.now();
  const elapsed = (): number => (performance.now() - start) / 60_000;
  const counts: Record<string, number> = { programs: 0, primitives: 0, composites: 0, failures: 0 };
  for (let seed = firstSeed; elapsed() < minutes; seed++) {
    for (const [kind, name, run] of chosen) {
      if (elapsed() >= minutes) break;
      try {
        run(seed);
        counts[kind] += kind === "programs" ? PROGRAMS_PER_ROUND : 1;
      } catch (error) {
        counts.failures++;
        console.error(`FAILED: npm run proptest -- --seed ${seed} --only "${name}"\n${(error as Error).message}\n`);
      }
      await setImmediate();
    }
    const totals = Object.entries(counts).map(([kind, count]) => `${count} ${kind}`);
    console.log(`seed ${seed}, ${elapsed().toFixed(1)} min: ${totals.join(", ")}`);
  }
  return counts.failures === 0;
}
