"""Usage: export.py OUT_FILE plain|complex|reference OP ...

Writes PyTorch's OpInfo samples as JSON lines, with PyTorch's values, VJPs and JVPs. run.js calls it. `complex` takes the
complex128 samples instead of the float64 ones, and `reference` the larger set with extreme values.
"""

import base64, contextlib, itertools, json, math, os, sys, types, unittest, warnings

sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase)
warnings.simplefilter("ignore")

import torch
from torch.autograd import forward_ad
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

MAX_ELEMENTS, MAX_REFERENCE_SAMPLES = 4000, 250
DTYPES = {torch.float64: "float64", torch.complex128: "complex128", torch.bool: "bool", torch.float32: "float32"}


def encode(x):
    if isinstance(x, torch.Tensor):
        dtype = DTYPES.get(x.dtype, None if x.is_floating_point() or x.is_complex() else "int32")
        if dtype is None:
            raise TypeError(x.dtype)
        values = x.detach().to_dense().to(torch.complex128 if x.is_complex() else torch.float64).numpy(force=True)
        return {"dtype": dtype, "shape": list(x.shape), "data": base64.b64encode(values.tobytes()).decode()}
    if isinstance(x, (list, tuple)):
        return [encode(item) for item in x]
    if isinstance(x, dict):
        return {key: encode(item) for key, item in x.items()}
    if isinstance(x, slice):
        return {"range": [x.start, x.stop, x.step]}
    if isinstance(x, complex):
        return encode(torch.tensor(x, dtype=torch.complex128))
    if isinstance(x, float) and not math.isfinite(x):
        return {"number": json.dumps(x)}
    return x if x is None or isinstance(x, (bool, int, float, str)) else str(x)


def call(name, op, x, args, kwargs):
    """The op, with what libraries may choose fixed: which triangle is read, and the signs and number of vectors."""
    if name in ("cholesky", "linalg.cholesky", "linalg.eigh", "linalg.eigvalsh"):
        x = (x + x.mH) / 2
    if name == "ctc_loss":
        x = x.log_softmax(-1)  # Its gradient is right only through this.
    if name == "cholesky_solve":  # It reads one triangle, but gives a gradient to both.
        args = [args[0].triu() if kwargs.get("upper") else args[0].tril()]
    y = op(x, *args, **kwargs)
    if name == "linalg.eigh":
        return y[0], y[1] * y[1][..., :1, :].sgn().detach()
    if name == "linalg.svd":
        u, s, vt = y[0][..., : y[1].shape[-1]], y[1], y[2][..., : y[1].shape[-1], :]
        signs = u[..., :1, :].sgn().detach()
        return (u * signs, s, vt * signs.mT) if s.numel() else (u, s, vt)
    return y


def record(name, op, sample):
    leaves, structure = tree_flatten([sample.input, list(sample.args), sample.kwargs])
    tensors = [x for x in leaves if isinstance(x, torch.Tensor)]
    if sum(x.numel() for x in tensors) > MAX_ELEMENTS:
        return None
    places = [i for i, x in enumerate(leaves) if isinstance(x, torch.Tensor) and x.requires_grad]
    primals = [leaves[i].detach().clone().requires_grad_() for i in places]

    def filled(values):
        given = dict(zip(places, values))
        items = [given.get(i, x) for i, x in enumerate(leaves)]  # Cloned, as some ops write to their arguments.
        return tree_unflatten([x.clone() if isinstance(x, torch.Tensor) else x for x in items], structure)

    f = lambda values: tree_leaves(call(name, op, *filled(values)))
    outputs = f(primals)
    if not primals or sum(y.numel() for y in outputs) > 4 * MAX_ELEMENTS:
        return None
    x, args, kwargs = encode(filled([{"primal": i} for i in range(len(places))]))
    line = dict(op=name, args=[x, *args], kwargs=kwargs, primals=encode(primals), outputs=encode(outputs))
    cotangents = [torch.randn(y.shape, dtype=y.dtype) if y.requires_grad else None for y in outputs]
    live = [(y, c) for y, c in zip(outputs, cotangents) if c is not None]
    try:
        if live:
            vjp = torch.autograd.grad([y for y, _ in live], primals, [c for _, c in live], materialize_grads=True)
            line.update(cotangents=encode(cotangents), vjp=encode(vjp))
    except RuntimeError:
        pass  # PyTorch has no VJP here.
    tangents = [torch.randn(x.shape, dtype=x.dtype) for x in primals]
    if name == "logcumsumexp":  # Its forward rule adds 1e-13 to a divisor, so this transposes the backward one.
        seed = torch.ones_like(outputs[0], requires_grad=True)
        [jvp] = torch.autograd.grad(torch.autograd.grad(f(primals), primals, seed, create_graph=True), seed, tangents)
        return {**line, "jvp": encode([jvp]), "tangents": encode(tangents)}
    try:
        with forward_ad.dual_level():
            duals = f([forward_ad.make_dual(x.detach(), t) for x, t in zip(primals, tangents)])
            line.update(jvp=encode([forward_ad.unpack_dual(y).tangent for y in duals]), tangents=encode(tangents))
    except RuntimeError:
        pass  # Nor a JVP.
    return line


def samples_of(op, dtype, reference):
    torch.manual_seed(0)
    if not reference:
        return list(op.sample_inputs("cpu", dtype, requires_grad=True))
    samples = []
    with contextlib.suppress(ValueError):  # Some generators end by asking for the gradient of an integer.
        samples.extend(itertools.islice(op.reference_inputs("cpu", dtype, requires_grad=True), MAX_REFERENCE_SAMPLES))
    return samples


def main(path, mode, *names):
    torch.set_num_threads(1)
    ops = {op.full_name.removeprefix("nn.functional."): op for op in op_db}
    dtype = torch.complex128 if mode == "complex" else torch.float64
    written = skipped = 0
    with open(f"{path}.partial", "w") as out:
        for name in sorted(names):
            op = ops[name]
            if dtype not in op.supported_dtypes("cpu"):
                continue
            for index, sample in enumerate(samples_of(op, dtype, mode == "reference")):
                torch.manual_seed(index)
                try:
                    line = record(name, op, sample)
                except (RuntimeError, TypeError) as error:
                    line = print(f"{name} #{index}: {str(error).splitlines()[0][:100]}", file=sys.stderr)
                if line:
                    out.write(json.dumps({**line, "index": index, "mode": mode}) + "\n")
                written, skipped = written + bool(line), skipped + (not line)
    os.replace(f"{path}.partial", path)
    print(f"{written} samples written, {skipped} skipped, PyTorch {torch.__version__}")


main(*sys.argv[1:])
