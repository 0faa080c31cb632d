import { describeOracle } from "./support.js";

for (const family of ["elementwise", "reductions", "shapes", "contractions", "networks", "complex"])
  describeOracle(family);
