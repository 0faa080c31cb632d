import { FAMILIES } from "../support/oracle.js";
import { describeOracle } from "./support.js";

for (const family of Object.keys(FAMILIES))
  if (!["programs", "linalg", "matrices"].includes(family)) describeOracle(family);
