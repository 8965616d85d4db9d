"""Initial weights, for the first attempt and for each restart."""

from nnlab.array_types import Array
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreamId, RandomStreams
from nnlab.engine.training.config import TrainingConfig

# Patterns from which the scale of the default initial weights is estimated.
MAX_SAMPLE_SIZE = 512


def draw_initial_weights(
    training_config: TrainingConfig, streams: RandomStreams, patterns: Patterns
) -> Array:
    """Return (networks, weights) initial weights, with one network for each random stream."""
    network = training_config.network
    if training_config.init_range is None:
        return network.initialize_weights(streams, patterns.sample_evenly(MAX_SAMPLE_SIZE))
    # Adding 0 turns the −0.0 that a range of 0 produces into 0.0.
    weights = training_config.init_range * streams.uniform(network.weight_count) + 0.0
    return network.zero_disabled_biases(weights.astype(patterns.x.dtype))


def draw_attempt_weights(
    training_config: TrainingConfig, random_key: Array, restarts: Array, patterns: Patterns
) -> Array:
    """Return the initial weights of the attempt that follows each network's `restarts`."""
    streams = RandomStreams(random_key).fold_in(RandomStreamId.INIT, restarts)
    return draw_initial_weights(training_config, streams, patterns)
