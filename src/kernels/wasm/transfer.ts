/** Moves vectors between memory and registers, for every element type, stride and length of tail. */

import { BYTES, type ElementType, scalarTypeOf } from "../dtype.js";
import type { Func } from "./assembler.js";
import { add, type Code, type Int, i32x4, le, lt, min, mul, sub, v128 } from "./instructions.js";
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

  laneNumbers(): Vector {
    return { ...this.lanes.invariant("i32", v128.constant(Int32Array.of(0, 1, 2, 3))), uniform: false };
  }

  load(original: Place): Vector {
    const place = this.folded(original);
    const { type, address, stepping, offsets } = place;
    const width = BYTES[type];
    const scalar = scalarTypeOf(type);
    const uniform = stepping === "repeat" && !offsets;
    const consecutive = stepping === "unit" && !offsets;
    const perRegister = width === 8 ? 2 : 4;
    const bits = (half: number): Code => {
      if (uniform) return v128.loadSplat(width, address);
      if (!consecutive) {
        let vector = v128.loadSplat(width, this.laneAddress(place, 2 * half));
        for (let lane = 1; lane < Math.min(perRegister, this.lanes.width); lane++) {
          vector = v128.loadLane(
            width,
            this.laneAddress(place, 2 * half + lane),
            vector,
            lane * Math.max(1, 4 / width),
          );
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
    return this.lanes.apply((x) => (consecutive ? x : x.and(256 ** width - 1)).to(scalar), padded);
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
    this.f.if(stepping === "unit" && !offsets ? le(4, this.remaining) : 0, atOnce, laneByLane);
  }

  /** Offsets that all lanes share become part of the address. */
  private folded(place: Place): Place {
    if (!place.offsets?.uniform) return place;
    return { ...place, address: this.f.once(this.laneAddress(place, 0)), offsets: undefined };
  }

  /** Lanes past the end repeat the last address, and so stay inside the buffer. */
  private laneAddress({ type, address, strideBytes, offsets }: Place, lane: number): Int {
    const live = lane === 0 ? 0 : min(lane, sub(this.remaining, 1));
    return add(address, mul(strideBytes, live), offsets ? mul(i32x4.lane(offsets.parts[0], lane), BYTES[type]) : 0);
  }
}
