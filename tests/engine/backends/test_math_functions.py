"""The vectorized elementary functions, against NumPy's in double precision."""

import ctypes

import numpy as np
import pytest

from .comparison import requires_kernels

pytestmark = requires_kernels
LANE_COUNT = 4


def apply_compiled(function, values):
    from llvmlite import ir

    from nnlab.engine.backends.compiled import target
    from nnlab.engine.backends.compiled.simd.control_flow import POINTER, VOID
    from nnlab.engine.backends.compiled.simd.ir_builder import VectorFormat, VectorIRBuilder
    from nnlab.engine.backends.compiled.simd.tracing import VectorPointer

    module = ir.Module()
    ir_function = ir.Function(module, ir.FunctionType(VOID, [POINTER]), "apply")
    builder = VectorIRBuilder(ir_function, VectorFormat(values.dtype.name, LANE_COUNT, 1))
    with builder.for_range(0, len(values), LANE_COUNT) as start:
        pointer = VectorPointer(builder, ir_function.args[0]) + start
        pointer.store(function(pointer.load(LANE_COUNT)))
    builder.instructions.ret_void()

    engine = target.load_object_code(target.compile_module(module))
    results = values.copy()
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("apply"))(
        results.ctypes.data
    )
    return results


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", [np.exp, np.tanh, np.sin, np.cos, np.log, np.log1p])
def test_function_is_accurate_to_its_dtype(function, dtype):
    rng = np.random.default_rng(0)
    x = (10 ** rng.uniform(-12, np.log10(80), 4096)).astype(dtype)
    if function not in (np.log, np.log1p):
        x *= rng.choice([-1, 1], len(x))
    x[:3] = np.nan
    if function in (np.exp, np.tanh):
        x[1:3] = 1e4, -1e4
    with np.errstate(over="ignore"):
        expected = function(x.astype(float)).astype(dtype)
    actual = apply_compiled(function, x)
    np.testing.assert_array_equal(actual[:3], expected[:3])

    # Allow for three roundings of the result, and the effect of one rounding of the argument.
    epsilon = float(np.finfo(dtype).eps)
    x, actual, expected = (values[3:].astype(float) for values in (x, actual, expected))
    sensitivity = np.abs(function(x * (1 + 1e-7)) - function(x)) / 1e-7
    tolerance = epsilon * (3 * np.abs(expected) + sensitivity)
    assert (np.abs(actual - expected) <= tolerance).all()
