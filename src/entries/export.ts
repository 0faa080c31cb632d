/**
 * Compiles a function into a small module that needs no library.
 * @module cotangent/export
 */

import "./index.js";

export { type ExportedModule, type ExportOptions, exportModule } from "../export/export-module.js";
