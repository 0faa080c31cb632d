// Compiled against the installed package, with its declarations checked too, and then run.
import { grad, jit, type Tensor, tensor, valueAndGrad } from "cotangent";
import { encodeNpy } from "cotangent/io";
import { adam } from "cotangent/optim";
import { unusedGradients } from "cotangent/registry";
import { webgpu } from "cotangent/webgpu";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

const loss = (p: { w: Tensor }, x: Tensor): Tensor => x.matmul(p.w).slice(0).square();
const [value, grads] = jit(valueAndGrad(loss))({ w: tensor([1, 2]) }, tensor([[3, 4]]));
const keepsTypes: [Same<typeof value, Tensor>, Same<typeof grads.w, Tensor>] = [true, true];

const functions = [grad, encodeNpy, adam, unusedGradients, webgpu].every((f) => typeof f === "function");
console.log(JSON.stringify([value.item(), grads.w.toArray(), functions, ...keepsTypes]));
