/** Moves vectors between memory and registers, for every element type, stride and length of tail. */

import { BYTES, type ElementType, scalarTypeOf } from "../dtype.js";
import { type Expr, select } from "../expr.js";
import type { Func } from "./assembler.js";
import { ZEROS } from "./heap.js";
import { add, and, type Code, choose, type Int, i32, i32x4, le, lt, min, mul, or, sub, v128 } from "./instructions.js";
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
    this.mask = complete
      ? null
      : lanes.vector("bool", () => i32x4.lt(this.laneNumbers().parts[0], i32x4.splat(remaining)));
  }

  private laneNumbers(): Vector {
    return { ...this.lanes.invariant("i32", v128.constant(Int32Array.of(0, 1, 2, 3))), uniform: false };
  }

  positions({ position, step }: LaneWalk): Vector {
    const [first, stride] = [position, step].map((value) => this.lanes.vector("i32", () => i32x4.splat(value), true));
    if (step === 0) return first;
    return this.lanes.apply(
      (x, dx, lane) => x.add(step === 1 ? lane : dx.mul(lane)),
      first,
      stride,
      this.laneNumbers(),
    );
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
    const positionIn = ({ position, step }: LaneBound, lane: number): Int =>
      add(position, mul(step, this.liveLane(lane)));
    const holds = (lane: number, some = bounds): Int =>
      some.map((bound): Int => i32.ltUnsigned(positionIn(bound, lane), bound.limit)).reduce(and);
    const moving = bounds.filter(({ step }) => step !== 0);
    const result = lanes.vector(scalarTypeOf(place.type), () => v128.constant(new Int32Array(4)));
    const fill = (load: () => Vector) => (): void => lanes.apart(() => lanes.assign(result, load()));
    const atOnce = fill(() => this.load(place));
    if (moving.length === 0) f.if(holds(0), atOnce);
    else {
      const last = lanes.width - 1;
      const misses = bounds.map((bound) => {
        const ends = [0, last].map((lane) => positionIn(bound, lane));
        return or(and(lt(ends[0], 0), lt(ends[1], 0)), and(le(bound.limit, ends[0]), le(bound.limit, ends[1])));
      });
      const laneByLane = fill(() =>
        this.load(place, (lane) => choose(holds(lane), this.laneAddress(place, lane), ZEROS)),
      );
      f.if(and(holds(0), holds(last, moving)), atOnce, () => f.if(i32.isZero(misses.reduce(or)), laneByLane));
    }
    return result;
  }

  load(original: Place, addressOf?: (lane: number) => Int): Vector {
    const place = this.folded(original);
    const laneAddress = addressOf ?? ((lane: number): Int => this.laneAddress(place, lane));
    const { type, address, stepping, offsets } = place;
    const width = BYTES[type];
    const scalar = scalarTypeOf(type);
    const uniform = stepping === "repeat" && !offsets && !addressOf;
    const consecutive = stepping === "unit" && !offsets && !addressOf;
    const perRegister = width === 8 ? 2 : 4;
    const bits = (half: number): Code => {
      if (uniform) return v128.loadSplat(width, address);
      if (!consecutive) {
        let vector = v128.loadSplat(width, laneAddress(2 * half));
        for (let lane = 1; lane < Math.min(perRegister, this.lanes.width); lane++) {
          vector = v128.loadLane(width, laneAddress(2 * half + lane), vector, lane * Math.max(1, 4 / width));
        }
        return vector;
      }
      if (width === 1) return i32x4.fromBytes(v128.loadSplat(4, address));
      if (width === 2) return i32x4.fromShorts(v128.loadSplat(8, address));
      const vector = v128.load(address, 16 * half);
      // What lies past the end may look like subnormal floats, which are slow.
      return this.mask ? v128.and(vector, this.lanes.resized(this.mask, width === 8).parts[half]) : vector;
    };
    if (width >= 4) return this.lanes.vector(scalar, bits, uniform);
    const padded = this.lanes.vector("u32", bits, uniform);
    const value = consecutive ? padded : this.lanes.apply((x) => x.and(256 ** width - 1), padded);
    return type === "bool" ? this.lanes.apply((x) => x.bitcast("i32").gt(0), value) : value;
  }

  /** Zero in the lanes past the end. */
  masked(value: Vector): Vector {
    return this.mask ? this.lanes.apply((isLive, x) => select(isLive, x, 0), this.mask, value) : value;
  }

  store(original: Place, value: Vector): void {
    const place = this.folded(original);
    const { type, address, stepping, offsets } = place;
    const width = BYTES[type];
    const { parts } = type === "bool" ? this.lanes.apply((x) => x.to("u32"), value) : value;
    const laneByLane = (): void => {
      for (let lane = 0; lane < this.lanes.width; lane++) {
        const [bits, index] = width === 8 ? [parts[lane >> 1], lane & 1] : [parts[0], (lane * 4) / width];
        this.f.if(lane === 0 ? 1 : lt(lane, this.remaining), () =>
          this.f.emit(v128.storeLane(width, this.laneAddress(place, lane), bits, index)),
        );
      }
    };
    const atOnce = (): void => {
      if (width >= 4) this.f.emit(parts.map((bits, half) => v128.store(address, bits, 16 * half)));
      else {
        const packed = v128.shuffle(
          width,
          parts[0],
          parts[0],
          Array.from({ length: 16 / width }, (_, lane) => ((lane % 4) * 4) / width),
        );
        this.f.emit(v128.storeLane(width === 1 ? 4 : 8, address, packed, 0));
      }
    };
    this.f.if(
      stepping === "unit" && !offsets ? le(width === 8 ? this.lanes.width : 4, this.remaining) : 0,
      atOnce,
      laneByLane,
    );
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
      offsets ? mul(i32x4.lane(offsets.parts[0], lane), BYTES[type]) : 0,
    );
  }

  private liveLane(lane: number): Int {
    return lane === 0 ? 0 : min(lane, sub(this.remaining, 1));
  }
}
