/** Moves vectors between memory and registers, for every element type, stride and length of tail. */

import { BYTES, type ElementType, scalarTypeOf } from "../dtype.js";
import { type Expr, select } from "../expr.js";
import type { Func } from "../ir/builder.js";
import { add, and, type Code, choose, type Int, isBelow, le, lt, min, mul, not, or, sub, ZEROS } from "../ir/code.js";
import { laneCount, vector } from "../ir/vectors.js";
import { range } from "../layout.js";
import type { Lanes, Vector } from "./lanes.js";

/** How an address moves from one lane to the next. */
export type Stepping = "repeat" | "unit" | "strided";

export interface Place {
  readonly type: ElementType;
  readonly address: Int;
  readonly stepping: Stepping;
  readonly strideBytes: Int;
  /** Extra element offsets, lane by lane. */
  readonly offsets?: Vector;
}

/** A position in the first lane, and how it moves from one lane to the next. */
export interface LaneWalk {
  readonly position: Int;
  readonly step: Int;
}

interface LaneBound extends LaneWalk {
  readonly limit: Int;
}

/** No access touches memory beyond the elements that are left, since a buffer may be the caller's own array. */
export class Transfer {
  /** True in the lanes that are inside the loop's range; null if no other lane can hold anything but a copy of them. */
  readonly mask: Vector | null;

  /** @param remaining How many elements are left on the vector axis. More than the width is as good as the width. */
  constructor(
    private readonly f: Func,
    private readonly lanes: Lanes,
    private readonly remaining: Int,
  ) {
    const complete = typeof remaining === "number" && (remaining >= lanes.width || remaining === 1);
    this.mask = complete ? null : this.firstLanes(remaining);
  }

  private firstLanes(count: Int): Vector {
    const { lanes } = this;
    return lanes.vector("bool", () =>
      vector.apply("lt", "i32", lanes.laneNumbers().parts[0], vector.splat(lanes.register("i32"), count)),
    );
  }

  positions({ position, step }: LaneWalk): Vector {
    const { lanes } = this;
    const [first, stride] = [position, step].map((value) =>
      lanes.vector("i32", () => vector.splat(lanes.register("i32"), value), true),
    );
    if (step === 0) return first;
    return lanes.apply((x, dx, lane) => x.add(step === 1 ? lane : dx.mul(lane)), first, stride, lanes.laneNumbers());
  }

  /** Zero in the lanes that are outside a bound. */
  within(value: Vector, bounds: readonly LaneBound[]): Vector {
    const limited = (x: Expr, position: Expr, limit: Expr): Expr =>
      select(position.bitcast("u32").lt(limit.bitcast("u32")), x, 0);
    return bounds.reduce(
      (x, bound) =>
        this.lanes.apply(limited, x, this.positions(bound), this.positions({ position: bound.limit, step: 0 })),
      value,
    );
  }

  /** Zero in the lanes that are outside a bound. Those are rare in a vector that has others inside, and only that is slow. */
  loadWithin(place: Place, bounds: readonly LaneBound[]): Vector {
    const { f, lanes } = this;
    const positionIn = ({ position, step }: LaneBound, lane: Int): Int => add(position, mul(step, this.liveLane(lane)));
    const holds = (lane: Int, some = bounds): Int =>
      some.map((bound) => isBelow(positionIn(bound, lane), bound.limit)).reduce(and);
    const moving = bounds.filter(({ step }) => step !== 0);
    const type = scalarTypeOf(place.type);
    const result = lanes.vector(type, () => vector.constant(lanes.register(type), 0));
    const fill = (load: () => Vector) => (): void => lanes.apart(() => lanes.assign(result, load()));
    const atOnce = fill(() => this.load(place));
    if (moving.length === 0) f.if(holds(0), atOnce);
    else {
      const last = lanes.width - 1;
      const misses = bounds.map((bound) => {
        const ends = [0, last].map((lane) => positionIn(bound, lane));
        return or(and(lt(ends[0], 0), lt(ends[1], 0)), and(le(bound.limit, ends[0]), le(bound.limit, ends[1])));
      });
      // A loop, which keeps this rare path short at any width.
      const laneByLane = (): void =>
        f.for(0, lanes.width, 1, (lane) =>
          fill(() => {
            const address = choose(holds(lane), add(place.address, mul(place.strideBytes, this.liveLane(lane))), ZEROS);
            const value = this.load({ ...place, address, stepping: "repeat" });
            const insert = (numbers: Expr, at: Expr, x: Expr, old: Expr): Expr => select(numbers.eq(at), x, old);
            return lanes.apply(insert, lanes.laneNumbers(), this.positions({ position: lane, step: 0 }), value, result);
          })(),
        );
      f.if(and(holds(0), holds(last, moving)), atOnce, () => f.if(not(misses.reduce(or)), laneByLane));
    }
    return result;
  }

  load(original: Place): Vector {
    const { lanes } = this;
    const place = this.folded(original);
    const { type, address, stepping, offsets } = place;
    const isNarrow = type === "bool" || type === "u16";
    const register = lanes.register(isNarrow ? "u32" : type);
    const perRegister = laneCount(register);
    const uniform = !offsets && (stepping === "repeat" || this.remaining === 1);
    const consecutive = stepping === "unit" && !offsets && !uniform;
    const count = lanes.width < perRegister ? min(this.remaining, lanes.width) : this.remaining;
    const bits = (half: number): Code => {
      const first = half * perRegister;
      if (!consecutive) {
        const live = uniform ? [0] : range(Math.min(perRegister, lanes.width), first);
        const addresses = live.map((lane) => this.laneAddress(place, lane));
        return vector.loadLanes(register, isNarrow ? type : register.lane, addresses);
      }
      if (isNarrow) return vector.loadNarrow(register, type, address, count);
      const offset = half * register.bytes;
      if (typeof count === "number" && count >= first + perRegister) return vector.load(register, address, offset);
      const mask = lanes.resized(
        count === this.remaining && this.mask ? this.mask : this.firstLanes(count),
        type === "f64",
      );
      return vector.loadFirst(register, address, sub(count, first), mask.parts[half], offset);
    };
    if (!isNarrow) return lanes.vector(type, bits, uniform);
    const padded = lanes.vector("u32", bits, uniform);
    const value = consecutive ? padded : lanes.apply((x) => x.and(256 ** BYTES[type] - 1), padded);
    return type === "bool" ? lanes.apply((x) => x.bitcast("i32").gt(0), value) : value;
  }

  /** Zero in the lanes past the end. */
  masked(value: Vector): Vector {
    return this.mask ? this.lanes.apply((isLive, x) => select(isLive, x, 0), this.mask, value) : value;
  }

  store(original: Place, value: Vector): void {
    const { f, lanes, remaining } = this;
    const place = this.folded(original);
    const { type, address, stepping, offsets } = place;
    const { parts } = type === "bool" ? lanes.apply((x) => x.to("u32"), value) : value;
    const { bytes } = lanes.register("u32");
    const laneBytes = Math.max(4, BYTES[type]);
    const laneByLane = (): void => {
      for (const lane of range(lanes.width)) {
        const [bits, from] = [parts[Math.floor((lane * laneBytes) / bytes)], (lane * laneBytes) % bytes];
        f.if(lane === 0 ? 1 : lt(lane, remaining), () =>
          f.emit(vector.storeBytes(this.laneAddress(place, lane), bits, from, BYTES[type])),
        );
      }
    };
    const fillsRegisters = lanes.width * laneBytes >= bytes;
    if (stepping !== "unit" || offsets) laneByLane();
    else if (f.target.masksStores && this.mask && fillsRegisters) {
      const masks = lanes.resized(this.mask, type === "f64").parts;
      f.emit(parts.map((bits, half) => vector.storeFirst(type, address, bits, masks[half], bytes * half)));
    } else if (type === "bool" || type === "u16") {
      const atOnce = (): void => f.emit(vector.storeNarrow(type, address, parts[0]));
      f.if(fillsRegisters ? le(lanes.width, remaining) : 0, atOnce, laneByLane);
    } else
      f.if(
        le(lanes.width, remaining),
        () =>
          f.emit(
            fillsRegisters
              ? parts.map((bits, half) => vector.store(address, bits, bytes * half))
              : vector.storeBytes(address, parts[0], 0, bytes / 2),
          ),
        () => this.storeTail(address, parts, laneBytes),
      );
  }

  /** Stores fewer lanes than a vector has: a piece for each bit of their number. */
  private storeTail(address: Int, parts: readonly Code[], laneBytes: number): void {
    const { f, lanes } = this;
    const { bytes } = lanes.register("u32");
    const [at, bits] = [f.local(address), f.local(parts[0])];
    for (let piece = lanes.width / 2; piece >= 1; piece /= 2) {
      const size = piece * laneBytes;
      f.if(and(this.remaining, piece), () => {
        f.emit(size === bytes ? vector.store(at, bits) : vector.storeBytes(at, bits, 0, size));
        if (piece === 1) return;
        const following = range(bytes / 4).map((word) => word ^ (size / 4));
        f.set(bits, size === bytes ? parts[1] : vector.shuffle("f32", bits, bits, following));
        f.set(at, add(at, size));
      });
    }
  }

  /** Offsets that all lanes share become part of the address. */
  private folded(place: Place): Place {
    if (!place.offsets?.uniform) return place;
    return { ...place, address: this.f.once(this.laneAddress(place, 0)), offsets: undefined };
  }

  /** Lanes past the end repeat the last address, and so stay inside the buffer. */
  private laneAddress({ type, address, strideBytes, offsets }: Place, lane: number): Int {
    return add(
      address,
      mul(strideBytes, this.liveLane(lane)),
      offsets ? mul(vector.lane("i32", offsets.parts[0], lane), BYTES[type]) : 0,
    );
  }

  private liveLane(lane: Int): Int {
    return lane === 0 ? 0 : min(lane, sub(this.remaining, 1));
  }
}
