"""An ONNX graph, recorded by running NumPy formulas on placeholders."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

_OPERATORS: dict[np.ufunc, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.sqrt: "Sqrt",
    np.exp: "Exp",
    np.log: "Log",
    np.tanh: "Tanh",
    np.sin: "Sin",
    np.floor: "Floor",
    np.sign: "Sign",
}
_COMPARISONS: dict[np.ufunc, str] = {
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.equal: "Equal",
}
# Functions that are expressed through other operators.
_REWRITES: dict[np.ufunc, Any] = {
    np.square: lambda x: x * x,
    np.expm1: lambda x: np.exp(x) - 1,
    np.log1p: lambda x: np.log(1 + x),
    # Older runtimes have Sin, but not Cos, in double precision.
    np.cos: lambda x: np.sin(x + np.pi / 2),
}


class Graph:
    """The nodes and constants that have been recorded, in one floating-point type."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        self.element_type = helper.np_dtype_to_tensor_dtype(dtype)
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def apply(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> Tensor:
        """Add a node and return its output.

        Among `inputs`, a list becomes an int64 constant (axes or indices). Any other constant
        takes the graph's dtype.
        """
        name = name or f"{operator.lower()}{len(self.nodes)}"
        names = [self._get_input_name(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return Tensor(self, name)

    def _get_input_name(self, value: Any) -> str:
        if isinstance(value, Tensor):
            return value.name
        array = np.asarray(value, np.int64 if isinstance(value, list) else self.dtype)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


class Tensor(np.lib.mixins.NDArrayOperatorsMixin):
    """A symbolic array, which the exported model computes. A comparison gives 0.0 or 1.0."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = graph
        self.name = name

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            return NotImplemented
        if ufunc in _REWRITES:
            return _REWRITES[ufunc](*inputs)
        if ufunc in _COMPARISONS:
            return self.graph.apply(_COMPARISONS[ufunc], *inputs).cast_to_float()
        if ufunc in _OPERATORS:
            return self.graph.apply(_OPERATORS[ufunc], *inputs)
        return NotImplemented

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.sum:
            return self.reduce_sum(*options["axis"], keepdims=options.get("keepdims", False))
        if function is not np.where or len(arguments) != 3:
            return NotImplemented
        condition, *choices = arguments
        mask = self.graph.apply("Cast", condition, to=TensorProto.BOOL)
        return mask.apply("Where", *choices)

    def __array__(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError("only elementwise NumPy functions can be exported")

    def apply(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        return self.graph.apply(operator, self, *others, **attributes)

    def cast_to_float(self) -> Tensor:
        return self.apply("Cast", to=self.graph.element_type)

    def reshape(self, *shape: int) -> Tensor:
        """Reshape. As in ONNX, a size of 0 leaves that axis unchanged."""
        return self.apply("Reshape", list(shape))

    def reduce_sum(self, *axes: int, keepdims: bool = False) -> Tensor:
        return self.apply("ReduceSum", list(axes), keepdims=int(keepdims))


def concatenate_tensors(tensors: list[Tensor]) -> Tensor:
    """Concatenate along the last axis."""
    return tensors[0].apply("Concat", *tensors[1:], axis=-1)
