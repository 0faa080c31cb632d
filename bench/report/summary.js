import { ENGINES } from "../engines/catalog.js";
import { WORKLOADS } from "../workloads/catalog.js";

/** @import { Outcome } from "../measure.js" */
/** @import { Row } from "../suite.js" */
/** @typedef {ReturnType<typeof summarize>} Summary */

/** @type {(outcome?: Outcome) => number | undefined} */
const medianOf = (outcome) => (outcome?.status === "ok" ? outcome.medianMs : undefined);

/** @type {(a?: number, b?: number) => number | undefined} */
const ratio = (a, b) => (a && b ? a / b : undefined);

/** A speed is the other engine's time over cotangent's, so above 1 cotangent is ahead. @param {Row} row */
function withRatios(row) {
  const { workload, sizes, engines, variants } = row;
  const { kind, model } = WORKLOADS[workload];
  const own = medianOf(engines.cotangent);
  const [bestPeer] = Object.keys(engines)
    .filter((name) => ENGINES[name].isJsPeer && engines[name].status === "ok")
    .sort((a, b) => medianOf(engines[a]) - medianOf(engines[b]));
  /** @param {[string, Outcome]} entry */
  const gflopsEntry = ([name, outcome]) => [name, ratio((2 * sizes.n ** 3) / 1e6, medianOf(outcome))];
  return {
    ...row,
    bestPeer,
    speedAgainstPeer: ratio(medianOf(engines[bestPeer]), own),
    speedAgainstJax: ratio(medianOf(engines.jax), own),
    gradientOverValue:
      kind === "routine" ? ratio(medianOf(variants.gradient), own) : ratio(own, medianOf(variants.value)),
    microsecondsPerOperation:
      kind === "eager" ? ratio(own, (sizes.rounds * sizes.operationsPerRound) / 1000) : undefined,
    gflops:
      model === "matmul" ? Object.fromEntries(Object.entries({ ...engines, ...variants }).map(gflopsEntry)) : undefined,
  };
}

/**
 * @param {{ runtime: string, cpu: string, cores: number, scale: number, odd: boolean,
 *   adapter?: import("../hosts/adapter.js").Adapter }} setting
 * @param {Row[]} measured
 */
export function summarize(setting, measured) {
  const rows = measured.map(withRatios);
  const speeds = rows
    .filter((row) => WORKLOADS[row.workload].kind === "compiled" && row.speedAgainstJax)
    .map((row) => row.speedAgainstJax);
  const compiledAgainstJax = speeds.length
    ? {
        geometricMean: speeds.reduce((a, b) => a * b) ** (1 / speeds.length),
        measured: speeds.length,
        outOf: Object.values(WORKLOADS).filter(({ kind }) => kind === "compiled").length,
      }
    : undefined;
  return { setting, rows, compiledAgainstJax };
}
