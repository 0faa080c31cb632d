import { test } from "vitest";
import { COMPOSITES, checkComposite } from "./composites.js";

test.each(Object.keys(COMPOSITES))("%s has the right derivatives", (name) => checkComposite(name, 1, 2));
