/** What a schedule must know of the machine that will run it. */
export interface Target {
  /** The size of a vector register. */
  readonly vectorBytes: 16 | 32 | 64;
  /** The size of an address, and of an int. */
  readonly intBytes: 4 | 8;
  /** Whether `storeFirst` is one instruction. Otherwise it may not be used. */
  readonly masksStores: boolean;
  /** The totals that a matrix product keeps in registers. */
  readonly tile: {
    /** The height of a tile, then any lower ones for the last rows. */
    readonly heights: readonly number[];
    /** Its width. */
    readonly vectors: number;
    /** Whether a load can add an index to its address for free, so that the left operand need not be packed. */
    readonly indexesForFree: boolean;
  };
}
