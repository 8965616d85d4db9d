"""A run's network rebuilt from its stored description, to evaluate weights without the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.config import schema
from nnlab.data import Encoder
from nnlab.engine import ACTIVATIONS, ERRORS, UNITS
from nnlab.engine.backends.selection import iterate_weight_chunks
from nnlab.engine.network import Network
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns
from nnlab.model.architecture import build_network
from nnlab.runs.encoder_file import parse_encoder
from nnlab.runs.reader import RunReader


@dataclass(frozen=True)
class NetworkModel:
    """The architecture and preprocessing of a run. Weights are passed to each method."""

    layers: list[schema.Layer]
    network: Network
    encoder: Encoder

    @property
    def rescales_inputs(self) -> bool:
        encoder = self.encoder
        is_scaled = (encoder.input_scale != 1).any() or encoder.input_offset.any()
        return bool(is_scaled) or not encoder.is_affine

    @property
    def rescales_targets(self) -> bool:
        """Whether the outputs are regression targets on another scale than their own."""
        encoder = self.encoder
        is_scaled = (encoder.target_scale != 1).any() or encoder.target_offset.any()
        return encoder.task == "values" and bool(is_scaled)

    def flatten_weights(self, run: RunReader, arrays: Mapping[str, Array]) -> Array:
        """Convert named arrays read from `run` to the shape (networks, weights)."""
        expected = self.network.to_named_arrays(np.zeros((1, self.network.weight_count)))
        for name, array in expected.items():
            if name not in arrays or arrays[name].shape[1:] != array.shape[1:]:
                raise run.create_damage_error(f"the weights {name} do not fit the architecture")
        return self.network.from_named_arrays(arrays).astype(float)

    @np.errstate(all="ignore")
    def predict(self, weights: Array, inputs: Array) -> Array:
        """Return each network's probabilities or values, shape (networks, points, answers).

        Args:
            weights: (networks, weights).
            inputs: (points, inputs), in the data's own units.
        """
        objective = Objective(self.network, ERRORS["squared"], self.encode_points(inputs))
        chunks = iterate_weight_chunks(objective, weights)
        outputs = np.concatenate([objective.compute_outputs(chunk) for chunk in chunks])
        return self.encoder.decode_outputs(outputs.swapaxes(1, 2))

    def encode_points(self, inputs: Array) -> Patterns:
        """Encode (points, inputs) in the data's own units as patterns with zero targets."""
        x = self.encoder.transform_inputs(inputs)
        return Patterns(x[None], np.zeros((1, len(x), self.encoder.output_count)))

    @np.errstate(all="ignore")
    def compute_activations(self, weights: Array, patterns: Patterns) -> list[Array]:
        """Return each layer's outputs, shape (units, patterns), for one network's weights."""
        caches = self.network.forward(weights[None], self.network.prepare_block(patterns))
        return [np.asarray(cache.result)[0] for cache in caches]


def load_model(run: RunReader) -> NetworkModel | None:
    """Rebuild a trained run's network; None if it needs a plugin that is not loaded."""
    return build_model(run.config["architecture"], run.encoder)


def build_model(
    architecture: Sequence[Any], stored_encoder: Mapping[str, Any]
) -> NetworkModel | None:
    """Build a network from its stored description; None if it needs a plugin that is not loaded."""
    layers = [schema.Layer.model_construct(**layer) for layer in architecture]
    for layer in layers:
        if layer.unit not in UNITS or (layer.activation or "linear") not in ACTIVATIONS:
            return None
    encoder = parse_encoder(stored_encoder)
    network = build_network(layers, encoder.input_shape, encoder.output_count, encoder)
    return NetworkModel(layers=layers, network=network, encoder=encoder)
