/** Small buffers held in variables. Each element is known to be in some lane of some register, or else is in memory. */

import { BYTES, scalarTypeOf } from "../dtype.js";
import type { ScalarType } from "../expr.js";
import type { Func, Local } from "../ir/builder.js";
import { add, type Code, type Int } from "../ir/code.js";
import type { Target } from "../ir/target.js";
import { vector } from "../ir/vectors.js";
import { range } from "../layout.js";
import type { Slot } from "../plan.js";
import { Lanes, type Vector } from "./lanes.js";
import { type Place, Transfer } from "./transfer.js";

/** A buffer of more elements stays in memory. */
export const MOST_HELD = 64;

interface Register {
  readonly id: number;
  readonly local: Local;
  readonly wide: boolean;
  /** Lanes from `live` up to `valid` repeat the last live one, so that no stray value slows the arithmetic. */
  readonly live: number;
  readonly valid: number;
}

export interface Element {
  readonly register: Register;
  readonly lane: number;
}

/** A buffer, and those of its elements that are in registers. Memory may be out of date for those. */
export interface Cell {
  readonly slot: Slot;
  readonly address: Int;
  elements: (Element | undefined)[];
}

export const isHeld = ({ slot }: Cell): boolean => slot.size <= MOST_HELD;

/** `items` in runs of `size`. */
export const runsOf = <T>(items: readonly T[], size: number): T[][] =>
  range(Math.ceil(items.length / size)).map((run) => items.slice(run * size, (run + 1) * size));

export class Registers {
  private readonly lanes: Record<2 | 4, Lanes>;
  /** Vectors that have been packed or loaded in the current stretch of straight-line code. */
  private known = new Map<string, Vector>();
  private readonly cells = new Map<Cell, number>();
  private count = 0;

  constructor(private readonly f: Func) {
    this.lanes = { 2: new Lanes(f, 2), 4: new Lanes(f, 4) };
  }

  get target(): Target {
    return this.f.target;
  }

  /** For working on this many elements at once, up to four. */
  lanesFor(count: number): Lanes {
    return this.lanes[count <= 2 ? 2 : 4];
  }

  /** Call on entering or leaving a loop or a branch. */
  forget(): void {
    this.known = new Map();
    this.lanes[2].forget();
    this.lanes[4].forget();
  }

  /** The first `count` lanes of a vector from `lanesFor(count)`. */
  unpack({ parts, wide, uniform }: Vector, count: number): Element[] {
    const perRegister = wide ? 2 : 4;
    return runsOf(range(count), perRegister).flatMap((run, part) => {
      const valid = wide || count <= 2 ? 2 : 4;
      const register = { id: this.count++, local: parts[part], wide, live: uniform ? 1 : run.length, valid };
      return run.map((_, lane) => ({ register, lane: uniform ? 0 : lane }));
    });
  }

  /** Up to four elements as a vector. */
  pack(type: ScalarType, elements: readonly Element[]): Vector {
    return this.shared(`${type} ${elements.map(({ register, lane }) => `${register.id}.${lane}`)}`, () => {
      const lanes = this.lanesFor(elements.length);
      const all = range(lanes.width).map((lane) => elements[Math.min(lane, elements.length - 1)]);
      const wide = elements.every(({ register }) => register.wide);
      const uniform = all.every(({ register, lane }) => register === all[0].register && lane === all[0].lane);
      return lanes.vector(
        type,
        (half) => shuffled(wide ? all.slice(2 * half, 2 * half + 2) : all, wide),
        uniform,
        wide,
      );
    });
  }

  /** Up to four elements of a buffer, by position. */
  read(cell: Cell, positions: readonly number[]): Vector {
    const type = scalarTypeOf(cell.slot.type);
    if (positions.some((position) => cell.elements[position]))
      return this.pack(
        type,
        positions.map((position) => this.elementAt(cell, position)),
      );
    if (!this.cells.has(cell)) this.cells.set(cell, this.count++);
    return this.shared(`${this.cells.get(cell)} @${positions}`, () => this.load(cell, positions));
  }

  elementAt(cell: Cell, position: number): Element {
    return cell.elements[position] ?? this.unpack(this.read(cell, [position]), 1)[0];
  }

  write(cell: Cell, positions: readonly number[], value: Vector): void {
    if (!isHeld(cell)) this.store(cell, positions, value);
    else
      for (const [i, element] of this.unpack(value, positions.length).entries()) cell.elements[positions[i]] = element;
  }

  /** From memory, which must be up to date. */
  load(cell: Cell, positions: readonly number[], offsets?: Vector): Vector {
    return this.transfer(positions).load(this.placeOf(cell, positions, offsets));
  }

  store(cell: Cell, positions: readonly number[], value: Vector, offsets?: Vector): void {
    this.cells.delete(cell);
    this.transfer(positions).store(this.placeOf(cell, positions, offsets), value);
  }

  /** Brings memory up to date, and leaves nothing in registers. */
  spill(cell: Cell): void {
    const held = range(cell.elements.length).filter((position) => cell.elements[position]);
    for (const positions of runsOf(held, 4)) this.store(cell, positions, this.read(cell, positions));
    cell.elements = [];
  }

  /** Variables for all of a buffer, which `assign` fills. They are how values leave a branch, or go round a loop. */
  variablesFor({ slot }: Cell): Element[] {
    const wide = slot.type === "f64";
    return runsOf(range(slot.size), wide ? 2 : 4).flatMap((run) => {
      const local = this.f.local(vector.constant(this.lanes[4].register(scalarTypeOf(slot.type)), 0));
      const register = { id: this.count++, local, wide, live: run.length, valid: wide || run.length <= 2 ? 2 : 4 };
      return run.map((_, lane) => ({ register, lane }));
    });
  }

  /** Moves each buffer into its variables. All are read before any is set. */
  assign(cells: readonly Cell[], variables: readonly (readonly Element[])[]): void {
    const moves = cells.flatMap((cell, i) =>
      runsOf(range(cell.slot.size), cell.slot.type === "f64" ? 2 : 4).map((positions): [Local, Local] => {
        const { local, wide } = variables[i][positions[0]].register;
        return [local, this.lanesFor(positions.length).resized(this.read(cell, positions), wide).parts[0]];
      }),
    );
    for (const [variable, value] of moves) this.f.set(variable, value);
    for (const [i, cell] of cells.entries()) cell.elements = [...variables[i]];
  }

  /** The i32 vector of up to four numbers. */
  integers(values: readonly number[]): Vector {
    const lanes = this.lanesFor(values.length);
    if (values.every((value) => value === values[0])) return lanes.constant("i32", values[0]);
    const bits = vector.constant(
      lanes.register("i32"),
      ...range(4).map((lane) => values[Math.min(lane, values.length - 1)]),
    );
    return this.shared(`=${values}`, () => ({ ...lanes.invariant("i32", bits), uniform: false }));
  }

  private shared(key: string, create: () => Vector): Vector {
    return this.known.get(key) ?? (this.known.set(key, create()).get(key) as Vector);
  }

  private transfer({ length }: readonly number[]): Transfer {
    return new Transfer(this.f, this.lanesFor(length), length);
  }

  private placeOf({ slot: { type }, address }: Cell, positions: readonly number[], offsets?: Vector): Place {
    const [first, second = first] = positions;
    const stride = second - first;
    const start = add(address, first * BYTES[type]);
    if (positions.every((position, i) => position === first + i * stride)) {
      const isFull = positions.length === 4 || (positions.length === 2 && type === "f64");
      const stepping = stride === 0 ? "repeat" : stride === 1 && isFull ? "unit" : "strided";
      return { type, address: start, stepping, strideBytes: stride * BYTES[type], offsets };
    }
    const fixed = this.integers(positions.map((position) => position - first));
    const sum = offsets ? this.lanesFor(positions.length).apply((a, b) => a.add(b), fixed, offsets) : fixed;
    return { type, address: start, stepping: "repeat", strideBytes: 0, offsets: sum };
  }
}

/** One register with these elements in its lanes. A wide mask narrows, since all its bytes are the same. */
function shuffled(elements: readonly Element[], wide: boolean): Code {
  const [{ register: first }] = elements;
  const isInPlace = ({ register, lane }: Element, position: number): boolean =>
    register === first && position < first.valid && lane === Math.min(position, first.live - 1);
  if (first.wide === wide && elements.every(isInPlace)) return first.local;
  const [type, count] = wide ? (["f64", 2] as const) : (["f32", 4] as const);
  const all = range(count).map((position) => elements[Math.min(position, elements.length - 1)]);
  const laneOf = ({ register, lane }: Element): number => (register.wide && !wide ? 2 * lane : lane);
  const [, second = first, ...others] = new Set(all.map(({ register }) => register));
  const pair = all.map((element, i) =>
    element.register === first ? laneOf(element) : element.register === second ? count + laneOf(element) : i,
  );
  return others.reduce(
    (bits, register) =>
      vector.shuffle(
        type,
        bits,
        register.local,
        all.map((element, i) => (element.register === register ? count + laneOf(element) : i)),
      ),
    vector.shuffle(type, first.local, second.local, pair),
  );
}
