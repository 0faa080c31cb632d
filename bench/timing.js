// For the benchmarks that stand outside the suite.

export function once(run) {
  const start = performance.now();
  run();
  return performance.now() - start;
}

/** They take turns, so that a drift in the machine's speed meets all alike. */
export function medians(runs) {
  const times = runs.map(() => []);
  for (let round = 0; round < 12; round++)
    for (const [i, run] of runs.entries())
      for (const start = performance.now(); performance.now() - start < 25; ) {
        const time = once(run);
        if (round > 1) times[i].push(time);
      }
  return times.map((list) => list.sort((a, b) => a - b)[list.length >> 1]);
}

export const shown = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 4 });
