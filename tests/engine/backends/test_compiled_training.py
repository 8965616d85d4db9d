"""Each algorithm and feature of the compiled backend, against the NumPy backend."""

from dataclasses import replace

import numpy as np
import pytest

from nnlab.engine import OPTIMIZERS
from nnlab.engine.augmentation import Augmentation
from nnlab.engine.backends.compiled import objective as compiled_objective
from nnlab.engine.backends.compiled import target
from nnlab.engine.backends.compiled.layer_layout import Algorithm
from nnlab.engine.network import Layer, Network
from nnlab.engine.patterns import Patterns
from nnlab.engine.schedule import Schedule
from nnlab.engine.task import BatchConfig
from nnlab.engine.training.config import PruneConfig, RestartConfig, Stage
from nnlab.engine.units.embedding import Embedding, fit_knots

from ..helpers import (
    TrainingRun,
    build_network,
    build_trainer,
    create_noisy_classes,
    create_parity_patterns,
    create_state,
    specify_layer,
)
from .comparison import (
    HYPERPARAMETERS,
    NETWORKS,
    assert_same_training,
    create_three_classes,
    force_backend,
    requires_kernels,
)

pytestmark = requires_kernels
SOFTMAX = specify_layer(size=3, activation="softmax")
DECAY = {"gamma": 0.1, "epsilon": 0.001}


def stack_pattern_sets(sets):
    return Patterns(
        np.concatenate([each.x for each in sets]), np.concatenate([each.t for each in sets])
    )


def build_small_network():
    return build_network((4,), specify_layer(size=5), specify_layer())


@pytest.mark.parametrize(
    ("train", "settings"),
    [
        (create_noisy_classes(150), {}),
        (stack_pattern_sets([create_noisy_classes(20, seed=seed) for seed in NETWORKS]), {}),
        (
            create_noisy_classes(150),
            {
                "stop": "validation",
                "early_stopping_timeout": 3,
                "validation": create_noisy_classes(30, seed=1),
            },
        ),
        (create_parity_patterns(4), {"stop": "solved", "restart": RestartConfig(7, 0.5)}),
        (create_noisy_classes(150), {"stages": (Stage(5, np.arange(30)),)}),
        (create_noisy_classes(), {"batch_config": BatchConfig(weight_noise=0.01, input_noise=0.1)}),
    ],
    ids=["shared", "per_network", "early_stopping", "restarts", "stages", "noise"],
)
def test_vectorized_networks_with_training_settings(train, settings):
    reference = build_trainer(build_small_network(), train, epochs=25, **settings)
    trainer = force_backend(reference, vectorize_networks=True)
    assert_same_training(reference, trainer, **HYPERPARAMETERS)


def test_divergence_is_found_at_the_same_epoch():
    reference = build_trainer(build_small_network(), create_noisy_classes(150), epochs=60)
    gamma = np.where(np.arange(19) % 4 == 1, 20.0 + np.arange(19), 0)
    trainer = force_backend(reference, vectorize_networks=True)
    run = assert_same_training(reference, trainer, eta=0.1, gamma=gamma)
    assert run.status.count("diverged") == 5
    assert len(set(run.epochs)) > 3


def test_pausing_changes_no_weight():
    reference = build_trainer(build_small_network(), create_noisy_classes(), epochs=70)
    trainer = force_backend(reference, vectorize_networks=True)
    state = create_state(trainer, NETWORKS, **HYPERPARAMETERS)
    while trainer.find_unfinished(state).any():
        trainer.train_until_timeout(state, 0)
    expected = TrainingRun(trainer, NETWORKS, **HYPERPARAMETERS)
    np.testing.assert_array_equal(state["weights"], expected.weights)


@pytest.mark.parametrize("sparse", [False, True])
def test_deep_network_with_shuffled_batches_and_pruning(sparse):
    hidden = [specify_layer(size=70, activation="tanh"), specify_layer(size=9, activation="relu")]
    data = create_three_classes(300, 13)
    data.x[data.x < 1] = 0
    reference = build_trainer(
        build_network((13,), *hidden, SOFTMAX),
        data,
        OPTIMIZERS["adam"](spread_penalty=True),
        epochs=5,
        error="cross_entropy",
        batch_config=BatchConfig(140),
        prune=PruneConfig(2, 0.05),
    )
    trainer = force_backend(reference, sparse=sparse)
    assert trainer.train.kernel.layout.block_size < 140
    assert_same_training(reference, trainer, range(3), eta=0.003, **DECAY)


def test_transposed_layer_after_a_diverged_network():
    network = build_network((123,), specify_layer(size=11), specify_layer(size=3, direct=True))
    data = create_three_classes(20, 123)
    reference = build_trainer(network, data, epochs=30, batch_config=BatchConfig(1))
    trainer = force_backend(reference)
    assert trainer.train.kernel.layout.layers[0].algorithm is Algorithm.TRANSPOSED
    run = assert_same_training(
        reference, trainer, range(3), eta=0.05, alpha=0.3, gamma=[1e20, 0.01, 0]
    )
    assert run.status == ["diverged", "epoch_limit", "epoch_limit"]


@pytest.mark.parametrize(("batch_size", "vectorize_networks"), [(1, True), (7, False)])
def test_product_units(batch_size, vectorize_networks):
    network = build_network((4,), specify_layer("product", 3), specify_layer(activation="gaussian"))
    batch_config = BatchConfig(batch_size)
    reference = build_trainer(network, create_noisy_classes(), epochs=3, batch_config=batch_config)
    trainer = force_backend(reference, vectorize_networks=vectorize_networks)
    assert_same_training(reference, trainer, eta=0.002, alpha=0.3)


@pytest.mark.parametrize("batch_size", [1, 11])
def test_cascade_of_direct_connections_without_biases(batch_size):
    network = build_network(
        (4,),
        specify_layer(size=5, has_bias=False),
        specify_layer(size=6, activation="silu", direct=True),
        specify_layer(size=3, activation="linear", direct=True, has_bias=False),
    )
    data = create_three_classes(30, 4)
    reference = build_trainer(network, data, epochs=4, batch_config=BatchConfig(batch_size))
    assert_same_training(reference, force_backend(reference), range(2), eta=0.01, alpha=0.5)


@pytest.mark.parametrize("vectorize_networks", [False, True])
def test_radial_layers_far_from_the_origin(vectorize_networks):
    network = build_network((4,), specify_layer("radial", 6), specify_layer("radial", 3))
    data = create_three_classes(33, 4)
    data.x[:] += 100
    reference = build_trainer(network, data, epochs=6)
    trainer = force_backend(reference, vectorize_networks=vectorize_networks)
    assert_same_training(reference, trainer, range(5), eta=0.002, alpha=0.5, **DECAY)


@pytest.mark.parametrize("vectorize_networks", [False, True])
def test_partly_known_slopes_with_pattern_weights(vectorize_networks):
    rng = np.random.default_rng(0)
    data = create_three_classes(70, 9)
    tangents = rng.normal(size=(1, 70, 2, 9))
    slopes = rng.normal(size=(1, 70, 2, 3))
    slopes[slopes > 1] = np.nan
    tangents[tangents < 1.5] = 0
    data.x[data.x < 1.5] = 0
    data = replace(data, tangents=tangents, slopes=slopes, weights=rng.random((1, 70)))
    if vectorize_networks:
        layers = specify_layer("sigma_pi", 2), specify_layer(size=3, activation="linear")
    else:
        layers = specify_layer(size=10, activation="tanh", dropout=0.3), SOFTMAX
    reference = build_trainer(
        build_network((9,), *layers),
        data,
        epochs=9,
        error="squared" if vectorize_networks else "cross_entropy",
        slopes=True,
        validation=create_three_classes(5, 9),
    )
    trainer = force_backend(
        reference, vectorize_networks=vectorize_networks, sparse=not vectorize_networks
    )
    assert_same_training(reference, trainer, eta=0.001, alpha=0.5, mu=np.linspace(0, 1, 19))


def test_lbfgs_in_float32_with_neon_vectors(monkeypatch):
    monkeypatch.setattr(target, "detect_processor", lambda: target.NEON)
    network = build_network((4,), specify_layer("sigma_pi", 11), specify_layer())
    data = create_noisy_classes(dtype=np.float32)
    reference = build_trainer(network, data, "lbfgs", 4, error="cross_entropy")
    assert_same_training(reference, force_backend(reference), range(3), 2e-4, gamma=0.1)


def test_avx512_vectors(monkeypatch):
    monkeypatch.setattr(target, "detect_processor", lambda: target.AVX512)
    network = build_network((4,), specify_layer(size=19), specify_layer(size=3))
    reference = build_trainer(network, create_three_classes(9, 4, dtype=np.float32), epochs=4)
    assert_same_training(reference, force_backend(reference), range(2), 1e-5)


def build_default_model_trainer(dtype=float):
    """Folds with padding, an embedding, dropout, a schedule and early stopping."""
    folds = stack_pattern_sets(
        [create_three_classes(50, 5, seed=seed, dtype=dtype) for seed in range(3)]
    )
    folds.x[..., 2] = folds.x[..., 2] > 0
    folds = replace(folds, weights=(np.arange(50) < np.array([[50], [47], [48]])).astype(dtype))
    embedding = Embedding((5,), 3, bins=6, knots=fit_knots(folds.x[0], 6))
    hidden = [specify_layer(size=size, activation="silu", dropout=0.2) for size in (21, 16)]
    dense_layers = build_network(embedding.output_shape, *hidden, SOFTMAX).layers
    return build_trainer(
        Network([Layer(embedding), *dense_layers]),
        folds,
        "adam",
        epochs=8,
        error="cross_entropy",
        batch_config=BatchConfig(16),
        schedule=Schedule("cosine", 8, warmup=0.2),
        stop="validation",
        early_stopping_timeout=3,
        validation=create_three_classes(20, 5, seed=7, dtype=dtype),
    )


def test_default_model():
    reference = build_default_model_trainer()
    trainer = force_backend(reference, threaded=True)
    assert trainer.validation.kernel is trainer.train.kernel
    assert_same_training(reference, trainer, range(3), eta=0.02, **DECAY)


def build_convolution_trainer(**settings):
    network = build_network(
        (13, 12, 2),
        specify_layer("conv", 5, "relu", padding=1, pool=2, pooling="max", dropout=0.1),
        specify_layer("conv", 6, "tanh", stride=2, padding=2),
        SOFTMAX,
    )
    # In batches of 5, the last has one pattern, and so an empty shard.
    data = create_three_classes(21, 13, 12, 2)
    return build_trainer(network, data, epochs=3, error="cross_entropy", **settings)


def test_convolution_with_augmentation(monkeypatch):
    monkeypatch.setattr(compiled_objective, "MAX_AUGMENTED_VALUES_PER_CALL", 7000)
    batch_config = BatchConfig(5, augmentation=Augmentation(shift=1, flip_horizontal=True))
    reference = build_convolution_trainer(batch_config=batch_config, schedule=Schedule("cosine", 3))
    trainer = force_backend(reference, threaded=True)
    assert trainer.train.kernel.spec.is_sharded
    assert_same_training(reference, trainer, range(2), eta=0.05, alpha=0.5, **DECAY)


@pytest.mark.parametrize("global_pool", ["mean", "max"])
def test_time_delay_on_sequences_of_different_lengths(global_pool):
    network = build_network(
        (14, 2),
        specify_layer("time_delay", 5, "tanh", window=3, pool=2),
        specify_layer("time_delay", 3, window=2, pool=global_pool),
    )
    lengths = np.random.default_rng(0).integers(7, 15, size=(1, 20))
    data = replace(create_three_classes(20, 14, 2), lengths=lengths)
    data.x[np.arange(14) >= lengths[..., None]] = 0
    reference = build_trainer(network, data, epochs=5)
    assert_same_training(reference, force_backend(reference), range(2), eta=0.1, alpha=0.5)


@pytest.mark.parametrize("case", ["default_model", "convolution", "sparse", "online"])
def test_weights_do_not_depend_on_the_thread_count(case):
    if case == "default_model":
        reference = build_default_model_trainer()
    elif case == "convolution":
        reference = build_convolution_trainer(
            batch_config=BatchConfig(5), schedule=Schedule("cosine", 3)
        )
    else:
        network = build_network((130,), specify_layer(size=60), specify_layer(size=3))
        data = create_three_classes(200, 130)
        data.x[data.x < 1] = 0
        batch_config = BatchConfig(1 if case == "online" else 25)
        reference = build_trainer(network, data, epochs=6, batch_config=batch_config)
    single, *others = (
        TrainingRun(
            force_backend(reference, thread_count=count, threaded=True, sparse=case == "sparse"),
            range(3),
            eta=0.02,
        )
        for count in (1, 2, 7)
    )
    for run in others:
        np.testing.assert_array_equal(run.weights, single.weights)


def test_weights_do_not_depend_on_the_tile():
    reference = build_trainer(build_small_network(), create_noisy_classes(), epochs=25)
    trainer = force_backend(reference, vectorize_networks=True)
    together = TrainingRun(trainer, NETWORKS)
    alone = TrainingRun(trainer, [13], together.initial_weights[13])
    np.testing.assert_array_equal(alone.weights[0], together.weights[13])
