/** MPI_COMM_WORLD, on typed arrays. A call that fails ends the job, by MPI's default. */

import type { ElementArray } from "../kernels/dtype.js";
import type { Library } from "./library.js";

/** Worker threads compute, and only this one communicates. */
const THREAD_FUNNELED = 1;
/** A wait spins for this long. After that the other process is busy elsewhere, and this one sleeps between looks. */
const [SPIN_MILLISECONDS, SLEEP_MILLISECONDS] = [100, 0.5];

const sleeper = new Int32Array(new SharedArrayBuffer(4));
export const sleep = (milliseconds: number): void => void Atomics.wait(sleeper, 0, 0, milliseconds);

/** It is not filled with zeros, since all of it is about to be written. */
export function emptyLike<T extends ElementArray>(array: T, length = array.length): T {
  const { buffer } = Buffer.allocUnsafeSlow(length * array.BYTES_PER_ELEMENT);
  return new (array.constructor as new (buffer: ArrayBufferLike) => T)(buffer);
}

const FUNCTIONS = {
  Init_thread: "ppip",
  Comm_rank: "hp",
  Comm_size: "hp",
  Allreduce: "ppihhh",
  Iallreduce: "ppihhhp",
  Allgather: "pihpihh",
  Iallgather: "pihpihhp",
  Isend: "pihiihp",
  Irecv: "pihiihp",
  Test: "ppp",
  Abort: "hi",
  Finalize: "",
};

type Call = (...args: unknown[]) => number;

export class Communicator {
  readonly rank: number;
  readonly size: number;
  /**
   * Whether some processes have no core to themselves. MPI's own waits spin, so each would then last a time slice, and ours are used.
   * It must be the same in all processes, since a blocking call does not match one that is not.
   */
  isCrowded = true;
  private readonly mpi: Record<keyof typeof FUNCTIONS, Call>;
  private readonly handles: Library["handles"];
  private readonly yieldCore: Call;
  private readonly flag = new Int32Array(1);
  /** Larger than either family's MPI_Status. */
  private readonly status = new Int32Array(16);

  constructor({ declare, handles }: Library) {
    const declared = Object.entries(FUNCTIONS).map(([name, parameters]) => [name, declare(`MPI_${name}`, parameters)]);
    [this.mpi, this.handles, this.yieldCore] = [Object.fromEntries(declared), handles, declare("sched_yield", "")];
    this.mpi.Init_thread(null, null, THREAD_FUNNELED, this.flag);
    [this.rank, this.size] = [this.mpi.Comm_rank, this.mpi.Comm_size].map((ask) => {
      ask(handles.world, this.flag);
      return this.flag[0];
    });
  }

  /** Starts a call that takes a request last. Gives a test of whether it is done, which keeps its buffers alive. */
  private start(call: Call, args: readonly unknown[]): () => boolean {
    const pending = { request: new BigUint64Array(1), args };
    call(...args, pending.request);
    return () => {
      this.mpi.Test(pending.request, this.flag, this.status);
      return this.flag[0] !== 0;
    };
  }

  /** Data moves only while its request is tested, so this never sleeps. */
  private wait(isDone: () => boolean): void {
    while (!isDone()) this.yieldCore();
  }

  private collective(blocking: Call, immediate: Call, args: readonly unknown[]): void {
    if (this.isCrowded) this.wait(this.start(immediate, args));
    else blocking(...args);
  }

  /** The greatest of each, once every process has come here. Null if that is not by `deadline`, and then the job must be aborted. */
  meet(words: Int32Array, deadline = Infinity): Int32Array | null {
    const [greatest, { int, max, world }] = [emptyLike(words), this.handles];
    const isDone = this.start(this.mpi.Iallreduce, [words, greatest, words.length, int, max, world]);
    for (const start = performance.now(); !isDone(); ) {
      const now = performance.now();
      if (now > deadline) return null;
      if (now - start > SPIN_MILLISECONDS) sleep(SLEEP_MILLISECONDS);
      else if (this.isCrowded) this.yieldCore();
    }
    return greatest;
  }

  /** Bytes are bools, and their sum is their "or". */
  sum(terms: ElementArray): ElementArray {
    const { byte, int, unsigned, float, double, or, sum, world } = this.handles;
    const types = {
      Uint8Array: byte,
      Int32Array: int,
      Uint32Array: unsigned,
      Float32Array: float,
      Float64Array: double,
    };
    const [total, type] = [emptyLike(terms), types[terms[Symbol.toStringTag] as keyof typeof types]];
    this.collective(this.mpi.Allreduce, this.mpi.Iallreduce, [
      terms,
      total,
      terms.length,
      type,
      type === byte ? or : sum,
      world,
    ]);
    return total;
  }

  gather<T extends ElementArray>(own: T): T {
    const [all, { byte, world }] = [emptyLike(own, this.size * own.length), this.handles];
    this.collective(this.mpi.Allgather, this.mpi.Iallgather, [
      own,
      own.byteLength,
      byte,
      all,
      own.byteLength,
      byte,
      world,
    ]);
    return all;
  }

  gatherText(own: string): string[] {
    const bytes = Buffer.from(own);
    const lengths = this.gather(Int32Array.of(bytes.length));
    const width = Math.max(1, ...lengths);
    const all = Buffer.from(this.gather(Uint8Array.from(Buffer.concat([bytes], width))));
    return Array.from(lengths, (length, rank) => all.toString("utf8", rank * width, rank * width + length));
  }

  /** Gives what `source` sent, or zeros if there is none. */
  shift(sent: ElementArray, destination?: number, source?: number): ElementArray {
    const [received, { byte, world }] = [emptyLike(sent), this.handles];
    const transfer = (call: Call, buffer: ElementArray, peer?: number): (() => boolean) =>
      peer === undefined ? () => true : this.start(call, [buffer, buffer.byteLength, byte, peer, 0, world]);
    for (const isDone of [transfer(this.mpi.Irecv, received, source), transfer(this.mpi.Isend, sent, destination)])
      this.wait(isDone);
    return source === undefined ? received.fill(0) : received;
  }

  abort(code: number): void {
    this.mpi.Abort(this.handles.world, code);
  }

  finalize(): void {
    this.mpi.Finalize();
  }
}
