"""Seeded random operands, and the comparison of a model's outputs with LiteRT's."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import fuselet
from open_extents import run_with_open_extents
from oracle.engines import our_delegate
from tflite.builder import Activation, result

BACKENDS = ["reference", "cpu"]
DELEGATE = our_delegate()


def each_type(*dtypes):
    return pytest.mark.parametrize("dtype", dtypes or ("float32", "int8", "uint8"))


def seeds(count):
    """Runs a test that many times, each with its own `draw`."""
    return pytest.mark.parametrize("draw", range(count), indirect=True)


def is_quantized(dtype):
    return np.dtype(dtype).name in ("int8", "uint8", "int16")


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def integer(self, low, high):
        """Both ends included."""
        return int(self.rng.integers(low, high + 1))

    def choice(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def flag(self):
        return self.choice(False, True)

    def shape(self, rank=None, longest=6):
        return [self.integer(1, longest) for _ in range(rank or self.integer(1, 4))]

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def activation(self):
        return self.choice(
            Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1
        )

    def result(self, dtype, low=-4, high=4):
        """A tensor whose quantisation, if it has any, spans a little more than [low, high]."""
        if not is_quantized(dtype):
            return result(dtype)
        limits = np.iinfo(dtype)
        low, high = min(low, 0) * self.rng.uniform(1, 1.3), high * self.rng.uniform(1, 1.3)
        if limits.bits == 16:
            return result(dtype, max(-low, high) / limits.max)
        scale = (high - low) / 255
        return result(dtype, scale, limits.min + round(-low / scale))

    def tensor(self, dtype, shape, low=-4, high=4, like=None):
        """An input with real values in [low, high], and the quantisation of `like` or its own."""
        tensor = like.like() if like else self.result(dtype, low, high)
        reals = self.rng.uniform(low, high, shape)
        if tensor.scale is not None:
            limits = np.iinfo(dtype)
            reals = np.clip(
                np.round(reals / tensor.scale) + tensor.zero_point, limits.min, limits.max
            )
        tensor.data = np.asarray(reals > 0 if dtype == "bool" else reals).astype(dtype)
        return tensor

    def operand(self, *args, **kwargs):
        """The same, which is a constant half of the time."""
        tensor = self.tensor(*args, **kwargs)
        tensor.is_constant = self.flag()
        return tensor

    def broadcast_pair(self, rank=None):
        """Two shapes that broadcast."""
        shape = self.shape(rank)
        pair = [[1 if self.integer(0, 3) == 0 else n for n in shape] for _ in range(2)]
        shorter = self.integer(0, 1)
        pair[shorter] = pair[shorter][self.integer(0, len(shape)) :]
        return pair


def litert(model, kernels=OpResolverType.BUILTIN_REF, delegates=None):
    """Its reference kernels are the nearest that the format has to a specification."""
    interpreter = Interpreter(
        model_content=model.bytes(),
        experimental_op_resolver_type=kernels,
        experimental_delegates=delegates,
    )
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, model):
    for details, tensor in zip(interpreter.get_input_details(), model.inputs, strict=True):
        interpreter.set_tensor(details["index"], tensor.data)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def run_litert(model, kernels=OpResolverType.BUILTIN_REF):
    return invoke(litert(model, kernels), model)


def by_name(model, outputs):
    return {model.name(tensor): got for tensor, got in zip(model.outputs, outputs, strict=True)}


def compare(model, runs, expected, steps, tolerance):
    for tensor, want in zip(model.outputs, expected, strict=True):
        results = [outputs[model.name(tensor)] for outputs in runs]
        for backend, got in zip([*BACKENDS, "delegate", "open extents"], results, strict=False):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), backend
            if want.dtype.kind == "f":
                bound = tolerance * np.abs(want).max(initial=0.1, where=np.isfinite(want))
            else:
                bound = 0 if tensor.scale is None else steps
                np.testing.assert_array_equal(got, results[0], err_msg=backend)
            np.testing.assert_allclose(
                got.astype(float), want.astype(float), rtol=0, atol=bound, err_msg=backend
            )


def check(model, steps=1, expected=None, tolerance=1e-5):
    """Every backend agrees with LiteRT, or with `expected`: floats to `tolerance` of the largest,
    quantised integers to `steps`, and all else exactly. Integers are the same on all backends."""
    is_litert_right = expected is None
    expected = run_litert(model) if is_litert_right else expected
    content = model.bytes()
    runs = [fuselet.load(content, backend=name).run(model.feeds()) for name in BACKENDS]
    hosted = is_litert_right and invoke(litert(model, delegates=[DELEGATE]), model)
    runs.append(by_name(model, hosted) if hosted else runs[-1])
    runs.append(run_with_open_extents(model.opened, model.feeds()))
    compare(model, runs, expected, steps, tolerance)


def check_stateful(model, draw, steps=1, tolerance=1e-5, twin=None):
    """The same over runs on shuffled inputs, and again after a reset. LiteRT runs the `twin`."""
    twin = twin or model
    ours = [fuselet.load(model.bytes(), backend=name) for name in BACKENDS]
    host = litert(model, delegates=[DELEGATE]) if twin is model else None
    for _ in range(2):
        interpreter = litert(twin)
        for _ in range(4):
            for tensor in model.inputs:
                tensor.data = draw.rng.permuted(tensor.data) if tensor.data.ndim else tensor.data
            runs = [each.run(model.feeds()) for each in ours]
            runs += [by_name(model, invoke(host, model))] if host else []
            compare(model, runs, invoke(interpreter, twin), steps, tolerance)
        for each in ours:
            each.reset()
        # LiteRT resets recurrent cells, but not resource variables.
        if host and any(op.name == "VAR_HANDLE" for op in model.ops):
            host = litert(model, delegates=[DELEGATE])
        elif host:
            host.reset_all_variables()


def check_exact(model):
    check(model, steps=0)
