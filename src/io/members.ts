/** Choosing among the members of an archive. */

import { checkAddedOptions } from "../core/checks.js";
import { show } from "../core/show.js";

/**
 * Options of {@link decodeNpz} and {@link decodeSafetensors}.
 * @group Files
 */
export interface DecodeOptions {
  /** The members to read. The others need not be readable. */
  readonly names?: readonly string[];
}

const MOST_SHOWN = 8;

function showNames(names: Iterable<string>): string {
  const all = [...names];
  const shown = all.slice(0, MOST_SHOWN).map((name) => JSON.stringify(name.slice(0, 200)));
  return `[${shown.join(", ")}${all.length > MOST_SHOWN ? `, and ${all.length - MOST_SHOWN} more` : ""}]`;
}

export function memberOf<Member>(name: string, members: ReadonlyMap<string, Member>, key: string): Member {
  if (members.has(key)) return members.get(key) as Member;
  throw new RangeError(`${name}: the file has no ${show(key)}; its names are ${showNames(members.keys())}`);
}

export function chosenMembers<Member>(
  name: string,
  members: ReadonlyMap<string, Member>,
  options: unknown,
): [key: string, member: Member][] {
  const { names = [...members.keys()] } = checkAddedOptions<DecodeOptions>(name, options, ["names"]);
  if (!Array.isArray(names)) throw new TypeError(`${name}: names is ${show(names)}; give an array of strings`);
  return Array.from(new Set(names), (key) => [key, memberOf(name, members, key)]);
}

/** Work on one member. If that fails, the error says how to read the rest. */
export function asMember<T>(key: string, members: ReadonlyMap<string, unknown>, run: () => T): T {
  try {
    return run();
  } catch (error) {
    const others = [...members.keys()].filter((other) => other !== key);
    if (others.length > 0)
      (error as Error).message += `. To read the others, give the option { names: ${showNames(others)} }`;
    throw error;
  }
}
