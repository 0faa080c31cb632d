/**
 * Schedules a contraction: offset tables for its strided axes, then independent blocks of the product.
 * Each element is summed in an order that its shapes alone decide.
 */

import { BYTES } from "../dtype.js";
import type { FloatType } from "../expr.js";
import { collapse, sizeOf } from "../layout.js";
import { collapseKernel, type Kernel, type Operand, type Slot, type StepOf } from "../plan.js";
import { type Assembler, type Callable, ints } from "./assembler.js";
import { threadScratch } from "./heap.js";
import { add, div, I32, type Int, i32, min, mul, ne, rem, sub } from "./instructions.js";
import { combineTasks, kernelTasks, overwritable } from "./loops.js";
import { NestRenderer } from "./nest.js";
import { Arguments, type Task } from "./task.js";
import { definePack, defineTiles, PANELS_AT_ONCE, TILE_ROWS, tileColumns } from "./tile.js";

/** A packed block of the left operand is 128 KB, for the second-level cache; a panel of the right is 8 KB, for the first. */
const BLOCK_ROWS = 128;
const BLOCK_DEPTH_BYTES = 1024;
const BLOCK_COLUMNS = 512;
const PANELS_AT = BLOCK_ROWS * BLOCK_DEPTH_BYTES;
const SPARE_AT = PANELS_AT + PANELS_AT_ONCE * 8 * BLOCK_DEPTH_BYTES;
/** Multiply-adds. About 4 microseconds. */
const WORK_PER_PART = 60_000;
const PARTS_FOR_BALANCE = 4;
const PARTS_FOR_LARGE = 32;
/** A table repeats its last entry this often, so that ragged panels read inside the operand. */
const TABLE_PADDING = 8;

/** offsets(table, count, size, stride): repeats the first `count` entries `size` times, each copy `stride` further on. */
function defineOffsets(module: Assembler): Callable {
  return module.define("offsets", ints(4), [], (f) => {
    const [table, count, size, stride] = f.params;
    const from = f.local(I32, table);
    const span = f.once(mul(count, 4));
    const end = f.once(add(table, mul(span, sub(size, 1))));
    f.while(ne(from, end), () => {
      f.emit(i32.store(add(from, span), add(i32.load(from), stride)));
      f.set(from, add(from, 4));
    });
  });
}

/** Fills a table with the byte offsets of each group of axes. Gives the tables' places in it. */
function tablesTask(groups: readonly (readonly [Operand, number, number])[]): {
  task: Task;
  slot: Slot;
  starts: number[];
} {
  const runs = groups.map(([{ shape, strides }, from, to]) =>
    collapse(shape.slice(from, to), [strides.slice(from, to)]),
  );
  const starts = [0];
  for (const { shape } of runs) starts.push(starts[starts.length - 1] + sizeOf(shape) + TABLE_PADDING);
  const slot: Slot = { type: "i32", size: starts[runs.length] };
  const args = new Arguments();
  const bytes = BYTES[groups[0][0].slot.type];
  const tables = runs.map(({ shape, strides: [strides] }, i) => ({
    table: args.address(slot, starts[i]),
    axes: (shape.length > 0 ? shape : [1])
      .map((size, axis) => [args.number(size), args.number((strides[axis] ?? 0) * bytes)])
      .reverse(),
  }));
  const emit: Task["emit"] = (context) => {
    const { f } = context;
    const offsets = defineOffsets(f.module);
    for (const { table, axes } of tables) {
      f.emit(i32.store(table(context), 0));
      let count: Int = 1;
      for (const [size, stride] of axes) {
        f.emit(offsets(table(context), count, size(context), stride(context)));
        count = f.once(mul(count, size(context)));
      }
      f.emit(offsets(add(table(context), mul(sub(count, 1), 4)), 1, TABLE_PADDING + 1, 0));
    }
  };
  return {
    task: {
      kind: "code",
      key: `tables ${tables.map(({ axes }) => axes.length)}`,
      args,
      parts: 1,
      parallel: false,
      generic: true,
      emit,
    },
    slot,
    starts,
  };
}

/** The size of each of `parts` even pieces, rounded up to a multiple of `unit`. */
const share = (size: number, parts: number, unit: number): number => Math.ceil(size / parts / unit) * unit;

function chooseBlocks(
  batch: number,
  rows: number,
  columns: number,
  depth: number,
): { rows: number; columns: number; depth: number } {
  const affordable = Math.floor((batch * rows * columns * depth) / WORK_PER_PART);
  const wanted = Math.min(affordable, Math.max(PARTS_FOR_BALANCE, Math.min(PARTS_FOR_LARGE, affordable / 100)));
  let down = Math.ceil(rows / BLOCK_ROWS);
  let across = Math.ceil(columns / BLOCK_COLUMNS);
  let deep = 1;
  // Cutting rows or columns repeats the packing of the other operand; cutting the depth adds a pass over partial products.
  while (batch * down * across * deep < wanted) {
    const [height, width] = [rows / down, columns / across];
    if (depth / deep > 16 * Math.max(height, width)) deep *= 2;
    else if (height >= width) down *= 2;
    else across *= 2;
  }
  return { rows: share(rows, down, TILE_ROWS), columns: share(columns, across, 8), depth: share(depth, deep, 4) };
}

/** block(c, pitch, a, aRows, aDepths, b, bColumns, bDepths, rows, columns, depth, thread), with tables from the block's corner on. */
function defineBlock(module: Assembler, type: FloatType): Callable {
  const bytes = BYTES[type];
  const width = tileColumns(type);
  return module.define(`block ${type}`, ints(12), [], (f) => {
    const [c, pitch, a, aRows, aDepths, b, bColumns, bDepths, rows, columns, depth, thread] = f.params;
    const packed = f.once(threadScratch(thread));
    const panels = f.once(add(packed, PANELS_AT));
    const entry = (table: Int, index: Int): Int => add(table, mul(index, 4));
    f.for(0, depth, BLOCK_DEPTH_BYTES / bytes, (k) => {
      const slice = f.once(min(sub(depth, k), BLOCK_DEPTH_BYTES / bytes));
      f.emit(definePack(module, type, TILE_ROWS)(packed, a, aRows, rows, entry(aDepths, k), slice));
      f.for(0, columns, PANELS_AT_ONCE * width, (first) => {
        const count = f.once(min(sub(columns, first), PANELS_AT_ONCE * width));
        f.emit(definePack(module, type, width)(panels, b, entry(bColumns, first), count, entry(bDepths, k), slice));
        f.for(0, count, width, (column) => {
          const [panel, strip] = [add(panels, mul(mul(column, slice), bytes)), add(c, mul(add(first, column), bytes))];
          f.emit(
            defineTiles(module, type)(
              packed,
              panel,
              slice,
              strip,
              pitch,
              rows,
              min(sub(count, column), width),
              k,
              add(packed, SPARE_AT),
            ),
          );
        });
      });
    });
  });
}

export function contractTasks({ operation, inputs: [a, b], outputs: [product], epilogue }: StepOf<"contract">): Task[] {
  const type = product.type as FloatType;
  const rowsEnd = operation.batch + operation.rows;
  const depthEnd = operation.batch + operation.depth;
  const groups = [
    [a, 0, operation.batch],
    [a, operation.batch, rowsEnd],
    [a, rowsEnd, a.shape.length],
    [b, 0, operation.batch],
    [b, depthEnd, b.shape.length],
    [b, operation.batch, depthEnd],
  ] as const;
  const [batch, rows, depth, , columns] = groups.map(([{ shape }, from, to]) => sizeOf(shape.slice(from, to)));
  const tables = tablesTask(groups);
  const block = chooseBlocks(batch, rows, columns, depth);
  const counts = [
    Math.ceil(columns / block.columns),
    Math.ceil(rows / block.rows),
    batch,
    Math.ceil(depth / block.depth),
  ];
  const isSplit = counts[3] > 1;
  const target: Slot = isSplit ? { type, size: counts[3] * product.size } : product;

  const args = new Arguments();
  const operands = [args.address(target), args.address(a.slot, a.offset), args.address(b.slot, b.offset)];
  const tableAddresses = groups.map((_, i) => args.address(tables.slot, tables.starts[i]));
  const sizes = [rows, columns, depth, block.rows, block.columns, block.depth].map((size) => args.number(size));
  const radices = counts.map((count) => args.number(count));
  const fused: Kernel | undefined = isSplit ? undefined : epilogue;
  const renderer = fused && new NestRenderer({ ...fused, serial: [], vectorAxis: 2 }, args);

  const emit: Task["emit"] = (context) => {
    const { f } = context;
    const [c, left, right] = operands.map((operand) => operand(context));
    const [aBatches, aRows, aDepths, bBatches, bColumns, bDepths] = tableAddresses.map(
      (table) => (index: Int) => add(table(context), mul(index, 4)),
    );
    const [m, n, k, blockRows, blockColumns, blockDepth] = sizes.map((size) => size(context));
    let rest = context.part;
    const [across, down, item, layer] = radices.map((radix) => {
      const digit = f.once(rem(rest, radix(context)));
      rest = f.once(div(rest, radix(context)));
      return digit;
    });
    const [[row, height], [column, width], [start, length]] = [
      [down, blockRows, m],
      [across, blockColumns, n],
      [layer, blockDepth, k],
    ].map(([index, step, size]) => {
      const from = f.once(mul(index, step));
      return [from, f.once(min(step, sub(size, from)))];
    });
    const matrix = add(mul(layer, radices[2](context)), item);
    const corner = add(c, mul(add(mul(add(mul(matrix, m), row), n), column), BYTES[type]));
    const leftBlock = [add(left, i32.load(aBatches(item))), aRows(row), aDepths(start)];
    const rightBlock = [add(right, i32.load(bBatches(item))), bColumns(column), bDepths(start)];
    f.emit(
      defineBlock(f.module, type)(
        corner,
        mul(n, BYTES[type]),
        ...leftBlock,
        ...rightBlock,
        height,
        width,
        length,
        context.thread,
      ),
    );
    renderer?.emit(context, [
      [item, add(item, 1)],
      [row, add(row, height)],
      [column, f.once(add(column, width))],
    ]);
  };
  const parts = sizeOf(counts);
  const parallel = parts > 1 && product.size * depth >= 3 * WORK_PER_PART;
  const overwrites = fused ? overwritable(fused).filter(([from]) => from === product) : [];
  const multiply: Task = {
    kind: "code",
    key: `multiply ${type} ${renderer?.key}`,
    args,
    parts,
    parallel,
    generic: !fused,
    overwrites,
    emit,
  };
  if (!isSplit) return [tables.task, multiply];
  return [
    tables.task,
    multiply,
    ...combineTasks("add", target, product),
    ...(epilogue ? kernelTasks(collapseKernel(epilogue)) : []),
  ];
}
