"""The arrays that reports need from trained networks, computed while the data is loaded."""

from math import ceil
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.backends.selection import iterate_weight_chunks
from nnlab.engine.dual import Dual, get_primal
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreamId, RandomStreams
from nnlab.engine.training.initialization import draw_initial_weights
from nnlab.model.sample_points import SamplePoints, has_plottable_inputs
from nnlab.model.training_setup import TrainingSetup

MAX_SAMPLE_PATTERNS = 2000
GRID_SIZE = 80
# This many networks give a smooth mean decision surface.
MAX_SURFACE_NETWORKS = 200
# A unit is saturated within this fraction of its output range from either bound.
SATURATION_MARGIN = 0.05


class Diagnostics:
    """Computes the arrays of evidence.npz that describe the networks themselves.

    Args:
        setup: The network, data and encoder of the run.
        weights: The weights of the networks that did not diverge, shape (networks, weights).
    """

    def __init__(self, setup: TrainingSetup, weights: Array) -> None:
        self.setup = setup
        self.weights = weights

    @np.errstate(all="ignore")
    def compute_arrays(self, network_index: int, network_weights: Array) -> dict[str, Any]:
        """Measure one network, and the decision surface of the ensemble.

        Args:
            network_index: The network whose units are examined.
            network_weights: Its weights, shape (weights,).
        """
        arrays: dict[str, Any] = {"shown": network_index}
        arrays |= self._measure_units(network_weights[None])
        arrays |= self._draw_initial_weights(network_index)
        arrays |= self._sample_input_space()
        return arrays

    def _measure_units(self, weights: Array) -> dict[str, Array]:
        """Measure one network's saturation and slopes on a sample of the training patterns."""
        setup = self.setup
        network = setup.network
        rows = setup.splits["train"]
        rows = rows[:: ceil(len(rows) / MAX_SAMPLE_PATTERNS)]
        patterns = setup.encoder.encode(setup.dataset, rows, weights.dtype, tangents=True)
        error = setup.get_objective("train").error
        objective = Objective(network, error, patterns, slopes=patterns.tangents is not None)
        means: dict[str, Any] = {}
        for block in objective.blocks:
            caches = network.forward(weights, block)
            block_fraction = block.t.shape[2] / len(rows)
            for index, (layer, layer_cache) in enumerate(zip(network.layers, caches, strict=True)):
                low, high = layer.bounds
                if np.isfinite(high - low):
                    outputs = get_primal(layer_cache.out)[0]
                    distance = np.minimum(outputs - low, high - outputs)
                    is_saturated = distance < SATURATION_MARGIN * (high - low)
                    name = f"saturation.layer{index}"
                    means[name] = means.get(name, 0) + block_fraction * is_saturated.mean(1)
            if isinstance(caches[-1].result, Dual):
                squared_slopes = np.square(caches[-1].result.slopes).mean((1, 2, 3))
                means["slopes"] = means.get("slopes", 0) + block_fraction * squared_slopes
        if "slopes" in means:
            means["slopes"] = np.sqrt(means["slopes"])
        return means

    def _draw_initial_weights(self, network_index: int) -> dict[str, Array]:
        """Redraw the random first-layer weights, which remain as noise in a weight image."""
        setup = self.setup
        experiment = setup.experiment
        assert experiment.architecture
        is_random = experiment.init.kind in ("fan_in", "uniform")
        is_image_layer = setup.dataset.image_shape and experiment.architecture[0].unit == "sum"
        if not (is_random and is_image_layer):
            return {}
        streams = RandomStreams.from_seed(experiment.seed, np.array([network_index]))
        weights = draw_initial_weights(
            setup.training_config,
            streams.fold_in(RandomStreamId.INIT, 0),
            setup.get_objective("train").patterns,
        )
        first_layer = setup.network.to_named_arrays(weights)["layer0.weights"][0]
        return {"start": first_layer.astype(np.float32)}

    def _sample_input_space(self) -> dict[str, Array]:
        """For one or two numeric inputs, return training points; for two, the surface as well."""
        setup = self.setup
        encoder = setup.encoder
        if not has_plottable_inputs(encoder):
            return {}
        train = setup.get_objective("train")
        patterns = encoder.encode(
            setup.dataset, setup.splits["train"], train.patterns.x.dtype, tangents=True
        )
        points = SamplePoints.from_patterns(encoder, patterns)
        if encoder.input_shape != (2,):
            return points.to_arrays()
        x, y = points.compute_grid(GRID_SIZE)
        grid = encoder.transform_inputs(np.stack(np.meshgrid(x, y), axis=2).reshape(1, -1, 2))
        targets = np.zeros((1, GRID_SIZE**2, encoder.output_count))
        objective = Objective(
            train.network, train.error, Patterns(grid.astype(patterns.x.dtype), targets)
        )
        weights = self.weights[:MAX_SURFACE_NETWORKS]
        total = sum(
            objective.compute_outputs(chunk).sum(0)
            for chunk in iterate_weight_chunks(objective, weights)
        )
        predictions = encoder.decode_outputs(np.asarray(total).T / len(weights))
        surface = predictions.reshape(GRID_SIZE, GRID_SIZE, -1)
        return points.to_arrays() | {"surface": surface, "surface_x": x, "surface_y": y}
