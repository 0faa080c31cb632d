/** Records a program's dispatches, reusing pipelines and bind groups. */

import { BoundedCache } from "../cache.js";
import type { Slot } from "../plan.js";
import { type Allocation, USAGE } from "./pool.js";
import type { GpuProgram } from "./program.js";
import type { Command, Dispatch } from "./shader.js";
import { wordsIn } from "./words.js";

const COMPUTE_STAGE = 4;
const GATE_BYTES = 16;

interface Pipeline {
  readonly pipeline: GPUComputePipeline;
  readonly layout: GPUBindGroupLayout;
}

function uniformBuffer(device: GPUDevice, words: Uint32Array<ArrayBuffer>): GPUBuffer {
  const buffer = device.createBuffer({ size: words.byteLength, usage: USAGE.tensor });
  device.queue.writeBuffer(buffer, 0, words);
  return buffer;
}

/** What the programs on one device share. */
export class Pipelines {
  readonly openGate: GPUBuffer;
  private readonly byCode = new BoundedCache<string, Pipeline>(1024);

  constructor(readonly device: GPUDevice) {
    this.openGate = uniformBuffer(device, Uint32Array.of(1, 0, 0, 0));
  }

  get({ code, written }: Dispatch): Pipeline {
    const cached = this.byCode.get(code);
    if (cached) return cached;
    const { device } = this;
    const types: GPUBufferBindingType[] = [
      "uniform",
      "uniform",
      ...written.map((isWritten) => (isWritten ? "storage" : "read-only-storage")),
    ];
    const layout = device.createBindGroupLayout({
      entries: types.map((type, binding) => ({ binding, visibility: COMPUTE_STAGE, buffer: { type } })),
    });
    const pipeline = device.createComputePipeline({
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module: device.createShaderModule({ code }), entryPoint: "main" },
    });
    return this.byCode.set(code, { pipeline, layout });
  }
}

interface Prepared extends Pipeline {
  readonly numbers: GPUBufferBinding;
  /** By the ids of their buffers. */
  readonly bindGroups: BoundedCache<string, GPUBindGroup>;
}

/** A program with its pipelines, and its numbers in one uniform buffer. */
export class LinkedProgram {
  private readonly prepared = new Map<Dispatch, Prepared>();

  constructor(
    private readonly pipelines: Pipelines,
    private readonly program: GpuProgram,
  ) {
    const { device } = pipelines;
    const alignment = Math.max(device.limits.minUniformBufferOffsetAlignment, 16);
    let end = 0;
    const regions = program.dispatches.map(({ numbers }) => {
      const size = Math.ceil((4 * numbers.length || 1) / alignment) * alignment;
      end += size;
      return { offset: end - size, size };
    });
    const words = new Uint32Array(end / 4);
    for (const [i, { numbers }] of program.dispatches.entries()) words.set(numbers, regions[i].offset / 4);
    const buffer = uniformBuffer(device, words);
    for (const [i, dispatch] of program.dispatches.entries()) {
      const numbers = { buffer, ...regions[i] };
      this.prepared.set(dispatch, { ...pipelines.get(dispatch), numbers, bindGroups: new BoundedCache(4) });
    }
  }

  encode(encoder: GPUCommandEncoder, buffers: readonly Allocation[]): void {
    const { commands, dispatches, places, journal } = this.program;
    const allocationOf = (slot: Slot): Allocation => buffers[places.get(slot) as number];
    const bindGroups = new Map(dispatches.map((dispatch) => [dispatch, this.bindGroup(dispatch, allocationOf)]));
    const widest = this.pipelines.device.limits.maxComputeWorkgroupsPerDimension;
    if (journal.slot.size > 0) encoder.clearBuffer(allocationOf(journal.slot).buffer);
    const pass = encoder.beginComputePass();
    const record = (command: Command): void => {
      if ("times" in command) for (let i = 0; i < command.times; i++) command.commands.forEach(record);
      else {
        const rows = Math.ceil(command.workgroups / widest);
        pass.setPipeline((this.prepared.get(command) as Prepared).pipeline);
        pass.setBindGroup(0, bindGroups.get(command) as GPUBindGroup);
        pass.dispatchWorkgroups(Math.ceil(command.workgroups / rows), rows);
      }
    };
    commands.forEach(record);
    pass.end();
  }

  private bindGroup(dispatch: Dispatch, allocationOf: (slot: Slot) => Allocation): GPUBindGroup {
    const { layout, numbers, bindGroups } = this.prepared.get(dispatch) as Prepared;
    const { slots, gate } = dispatch;
    const key = `${gate && allocationOf(gate).id} ${slots.map((slot) => allocationOf(slot).id)}`;
    const cached = bindGroups.get(key);
    if (cached) return cached;
    const resources = [
      { buffer: gate ? allocationOf(gate).buffer : this.pipelines.openGate, size: GATE_BYTES },
      numbers,
      ...slots.map((slot) => ({ buffer: allocationOf(slot).buffer, size: 4 * wordsIn(slot) })),
    ];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    return bindGroups.set(key, this.pipelines.device.createBindGroup({ layout, entries }));
  }
}
