"""The exported model: preprocessing, the networks, their mean, and decoding."""

import json
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto, helper

from nnlab.data import Encoder
from nnlab.data.recoding import get_source_shape
from nnlab.data.targets import MIN_PROBABILITY
from nnlab.errors import InputError
from nnlab.export.graph import Graph, Tensor, concatenate_tensors
from nnlab.export.layers import accepts_any_length, trace_network
from nnlab.export.preprocessing import trace_preprocessing
from nnlab.model.predictor import Predictor
from nnlab.runs.encoder_file import serialize_feature
from nnlab.version import __version__

OPSET = 17
IR_VERSION = 8
# A protobuf message holds at most 2 GiB.
MAX_BYTES = 2_000_000_000


class _Output(NamedTuple):
    tensor: Tensor
    element_type: int
    pattern_shape: list[int]


def build_onnx_model(predictor: Predictor, name: str) -> ModelProto:
    """Build the ONNX model that computes what `predictor.predict` does."""
    if predictor.weights.nbytes > MAX_BYTES:
        raise InputError(
            f"The weights take {predictor.weights.nbytes:,} bytes, and an ONNX file holds at most "
            f"{MAX_BYTES:,}. Export one network, with --network."
        )
    graph = Graph(predictor.weights.dtype)
    encoder = predictor.encoder
    x_shape: list[int | str] = ["patterns", *get_source_shape(encoder)]
    lengths = None
    if accepts_any_length(predictor.network):
        x_shape[1] = "frames"
        lengths = Tensor(graph, "lengths").cast_to_float().reshape(0, 1, 1)
    if encoder.read_options["frames"]:
        x_shape[1] = "frames"
    inputs = [helper.make_tensor_value_info("x", graph.element_type, x_shape)]
    if lengths is not None:
        inputs.append(helper.make_tensor_value_info("lengths", TensorProto.INT64, ["patterns"]))

    x = trace_preprocessing(encoder, Tensor(graph, "x"))
    if encoder.read_options["frames"]:
        lengths = None  # every sequence now has the same length
    network_outputs = trace_network(predictor.network, predictor.weights, x, lengths)
    mean = network_outputs.reduce_sum(0) / len(predictor.weights)
    outputs = []
    for output_name, output in _trace_decoding(encoder, mean, predictor.rule.threshold).items():
        output.tensor.apply("Identity", name=output_name)
        shape: list[int | str] = ["patterns", *output.pattern_shape]
        outputs.append(helper.make_tensor_value_info(output_name, output.element_type, shape))

    model = helper.make_model(
        helper.make_graph(graph.nodes, name or "nnlab", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="nnlab",
        producer_version=__version__,
    )
    helper.set_model_props(model, _create_metadata(predictor))
    return model


def _create_metadata(predictor: Predictor) -> dict[str, str]:
    """Return the model's metadata as JSON strings. The keys are documented."""
    encoder = predictor.encoder
    metadata: dict[str, Any] = {
        "networks": len(predictor.weights),
        "classes": encoder.classes,
        "threshold": predictor.rule.threshold,
        "targets": encoder.target_names,
        "features": encoder.feature_names,
        "columns": [serialize_feature(feature) for feature in encoder.features or []],
    }
    return {key: json.dumps(value) for key, value in metadata.items() if value}


def _trace_decoding(encoder: Encoder, mean: Tensor, threshold: float | None) -> dict[str, _Output]:
    """Return the model's outputs, by name, from the mean network output (patterns, outputs)."""
    float_type = mean.graph.element_type
    if encoder.task == "values":
        values: Any = encoder.decode_values(mean)  # type: ignore[arg-type]
        return {"prediction": _Output(values, float_type, [encoder.output_count])}
    probabilities = _trace_probabilities(encoder, mean)
    class_count = len(encoder.classes or ())
    if encoder.exclusive:
        # Several outputs are compared directly, because clipping could create a tie.
        scores = mean if encoder.output_count > 1 else probabilities
        if threshold is not None:
            # p₁ > t is equivalent to p₁·(1 − t) > p₀·t.
            scores = probabilities * np.array([threshold, 1 - threshold])
        prediction = _Output(scores.apply("ArgMax", axis=1, keepdims=0), TensorProto.INT64, [])
    else:
        prediction = _Output(probabilities.apply("Greater", 0.5), TensorProto.BOOL, [class_count])
    return {
        "prediction": prediction,
        "probabilities": _Output(probabilities, float_type, [class_count]),
    }


def _trace_probabilities(encoder: Encoder, mean: Tensor) -> Tensor:
    off, on = encoder.levels
    scores: Any = (mean - off) / (on - off)
    if encoder.exclusive and encoder.output_count > 1:
        scores = np.maximum(scores, MIN_PROBABILITY)
        scores = scores / scores.reduce_sum(1, keepdims=True)
    elif encoder.exclusive:
        scores = np.maximum(concatenate_tensors([1 - scores, scores]), MIN_PROBABILITY)
    else:
        scores = np.maximum(scores, MIN_PROBABILITY)
    # In float32, 1 − MIN_PROBABILITY would round to 1.
    return np.minimum(scores, 1 - max(MIN_PROBABILITY, float(np.finfo(mean.graph.dtype).epsneg)))


def describe_model(model: ModelProto) -> str:
    """Return a line for each input and output, and one that lists the metadata keys."""
    lines = []
    for role, values in (("input", model.graph.input), ("output", model.graph.output)):
        for value in values:
            tensor = value.type.tensor_type
            shape = ", ".join(axis.dim_param or str(axis.dim_value) for axis in tensor.shape.dim)
            dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            lines.append(f"{role:8} {value.name:14} {dtype} ({shape})")
    lines.append(f"metadata {', '.join(entry.key for entry in model.metadata_props)}")
    return "\n".join(lines)
