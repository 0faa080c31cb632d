import { FAMILIES } from "../support/oracle.js";
import { describeOracle } from "./support.js";

/** The others factorise, or read values for their shape. The tests of placement hold that they are refused. */
const RUNS_THERE = {
  arrays: ({ op }) => op !== "maskedSelect",
  matrices: ({ op, args: [, second] }) =>
    op === "linalg.solveTridiagonal" ||
    (op === "linalg.matrixPower" && second >= 0) ||
    (op === "linalg.matrixNorm" && ["fro", 1, -1].includes(second.ord)),
};

for (const family of Object.keys(FAMILIES))
  if (!["programs", "linalg"].includes(family)) describeOracle(family, RUNS_THERE[family]);
