/** The network operations whose first argument is a tensor. */

export { attention } from "./attention.js";
export { conv1d, conv2d, convTranspose2d } from "./convolution.js";
export { layerNorm } from "./layer-norm.js";
export { avgPool2d, maxPool2d } from "./pooling.js";
