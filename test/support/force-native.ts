import { nativeStatus, useNative } from "cotangent/native";
import { beforeAll } from "vitest";

beforeAll(() => {
  if (!nativeStatus().enabled) useNative({ compiler: process.env.COTANGENT_FORCE_NATIVE, force: true });
});
