import { table } from "./table.js";

/** The built-in names that users cannot take. A primitive that is added to the library gives way, so that no program breaks. */
const RESERVED = `
  Abs Acos Acosh Add Argsort Asin Asinh Atan Atan2 Atanh Barrier BroadcastTo Cast Ceil Check Cholesky Cofactors
  Complex Concat Cond Conj Convolution Cos Cosh Cumprod Cumsum CustomRule Det Digamma Div Eigh Equal Erf Erfc Exp
  Expm1 Fft Floor FusedBatchNorm FusedBatchNormGrad Gather Gelu Greater GreaterEqual Hypot Identity Imag Iota
  IsFinite IsNaN Jit LayerNorm Less LessEqual Lgamma LinearRecurrence Log Log10 Log1p Log2 LogAddExp LogSoftmax
  LogSumExp LogicalAnd LogicalNot LogicalOr Lu MatMul Max MaxPool2d Maximum Min Minimum Mod Mul Neg Norm NormalCdf
  NormalPdf NotEqual Pad Polygamma Pow Prod Qr RandomDraw RandomInteger RandomKey Real Reciprocal Relu Reshape Round
  Rsqrt Saturate Scan ScatterAdd Sech2 Sigmoid Sign Silu Sin Sinh Slice Slogdet Softmax SoftmaxCrossEntropy Softplus
  Solve Sqrt Square StopGradient Sub Sum Svd Tan Tanh Threefry To Transpose Where While WindowSum Xlogy`.split(/\s+/);

export function checkNameIsFree(name: string): void {
  if (RESERVED.includes(name) || table.get(name)?.isUserDefined)
    throw new Error(`definePrimitive: the name "${name}" is taken; choose another`);
}
