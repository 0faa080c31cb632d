import { describeOracle } from "./support.js";

// These compile the most shaders, so they get a file, and with it a worker, of their own.
describeOracle("programs");
