/** GPU buffers, reused by size. The queue runs in order, so a buffer is free as soon as its last use is submitted. */

/** `GPUBufferUsage` is no global on Node. */
export const USAGE = {
  /** Storage, uniform, and both ends of a copy. */
  tensor: 0x80 | 0x40 | 0x04 | 0x08,
  /** Mappable for reading, and the target of a copy. */
  readback: 0x01 | 0x08,
} as const;

export type Usage = (typeof USAGE)[keyof typeof USAGE];

/** The size of the buffer for so many words: one of eight steps between two powers of two. */
export function bytesFor(words: number): number {
  const step = Math.max(256, 2 ** (Math.floor(Math.log2(4 * words)) - 3));
  return Math.ceil((4 * words) / step) * step;
}

export interface Allocation {
  readonly buffer: GPUBuffer;
  readonly bytes: number;
  readonly usage: Usage;
  /** Unique, so that bind groups can be cached by their buffers. */
  readonly id: number;
  /** Why the buffer may be invalid, which keeps it from being reused. */
  fault: "no memory" | "refused" | null;
  /** How often the pool had been trimmed when the buffer was last given back. */
  idleSince: number;
  /** How often the pool had been marked when the buffer was last taken. */
  takenSince: number;
}

/** Drivers spend about this much on a buffer, however small. */
const OVERHEAD = 4096;

export class Pool {
  /** Bytes in the buffers that are taken. */
  used = 0;
  /** Those, and the bytes in idle buffers. */
  reserved = 0;
  peak = 0;
  /** The next allocation's id. */
  created = 0;
  /** The load of the buffers that have stayed taken since `mark`. */
  markedLoad = 0;
  /** The budget, or less once the driver has run out. Garbage and idle buffers are freed before it is passed. */
  room: number;
  private marks = 0;
  private taken = 0;
  private trims = 0;
  private readonly idle = new Map<number, Allocation[]>();

  constructor(
    private readonly device: GPUDevice,
    readonly budget: number,
  ) {
    this.room = budget;
  }

  /** What the taken buffers cost, in bytes. */
  get load(): number {
    return this.used + this.taken * OVERHEAD;
  }

  mark(): void {
    this.marks++;
    this.markedLoad = this.load;
  }

  /** The caller has checked that `used` stays within the budget. */
  take(bytes: number, usage: Usage = USAGE.tensor): Allocation {
    const allocation = this.idle.get(bytes + usage)?.pop() ?? this.create(bytes, usage);
    this.used += bytes;
    this.taken++;
    allocation.takenSince = this.marks;
    return allocation;
  }

  give(allocation: Allocation): void {
    const { bytes, usage, fault } = allocation;
    this.used -= bytes;
    this.taken--;
    if (allocation.takenSince < this.marks) this.markedLoad -= bytes + OVERHEAD;
    allocation.idleSince = this.trims;
    // Sizes are multiples of 256 and usages are below that, so their sum names both.
    const list = this.idle.get(bytes + usage);
    if (fault) this.destroy(allocation);
    else if (list) list.push(allocation);
    else this.idle.set(bytes + usage, [allocation]);
  }

  /** Destroys the buffers that have been idle through the last two calls. */
  trim(): void {
    this.destroyIdle(({ idleSince }) => idleSince < this.trims - 1);
    this.trims++;
  }

  destroyIdle(isUnwanted: (allocation: Allocation) => boolean = () => true): void {
    for (const [key, list] of this.idle) {
      const kept: Allocation[] = [];
      for (const allocation of list) {
        if (isUnwanted(allocation)) this.destroy(allocation);
        else kept.push(allocation);
      }
      if (kept.length > 0) this.idle.set(key, kept);
      else this.idle.delete(key);
    }
  }

  private create(bytes: number, usage: Usage): Allocation {
    if (this.reserved + bytes > this.room) this.destroyIdle();
    // A binding may be no larger than the limit, but rounding up may take a buffer past it.
    const buffer = this.device.createBuffer({ size: Math.min(bytes, this.device.limits.maxBufferSize), usage });
    this.reserved += bytes;
    this.peak = Math.max(this.peak, this.reserved);
    return { buffer, bytes, usage, id: this.created++, fault: null, idleSince: 0, takenSince: 0 };
  }

  private destroy({ buffer, bytes }: Allocation): void {
    buffer.destroy();
    this.reserved -= bytes;
  }
}
