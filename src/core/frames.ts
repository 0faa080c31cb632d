/** The frames of the interpreter stack, and what a tensor must know of them: that its values are being read. */

/** What is read out of a tensor is a constant to every derivative, so some layers must know of it. */
export interface ReadObserver {
  /** The reads made while it was on the stack. Only layers that differentiate count them. */
  reads?: number;
  /** Whether it answers for the derivatives of all that runs under it, so that the layers beneath need not check reads. */
  readonly coversReads?: boolean;
  /** Throws if the read would lose a derivative. */
  checkRead?(tensor: object): void;
}

export interface Frame<Layer> {
  readonly layer: Layer;
  readonly below: Frame<Layer> | null;
}

export const frames: { top: Frame<ReadObserver> | null } = { top: null };

/** @param tensor Null for work that has gone on behind the layers' backs. */
export function noteRead(tensor: object | null): void {
  for (let frame = frames.top, isCovered = false; frame; frame = frame.below) {
    const { layer } = frame;
    if (layer.reads !== undefined) layer.reads++;
    if (tensor && !isCovered) layer.checkRead?.(tensor);
    isCovered ||= layer.coversReads === true;
  }
}

/** Rises with each read, but only under differentiation. */
export function readCount(): number {
  let count = 0;
  for (let frame = frames.top; frame; frame = frame.below) count += frame.layer.reads ?? 0;
  return count;
}
