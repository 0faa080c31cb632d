import { registeredClasses } from "./tree.js";

/**
 * What {@link tree.constant} gives.
 * @group Trees
 */
export class Constant<Value = unknown> {
  /** Keeps any other object with a `value` from passing for one. */
  declare private readonly isConstant: true;

  /** @internal */
  constructor(
    /** What it was given. */
    readonly value: Value,
  ) {
    // Not on import, so that a bundler can drop the class.
    if (!registeredClasses.has(Constant.prototype))
      registeredClasses.set(Constant.prototype, (box) => [
        [],
        [],
        (box as Constant).value,
        (_, kept) => new Constant(kept),
      ]);
    Object.freeze(this);
  }
}
