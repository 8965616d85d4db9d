"""The state as plugin optimizers see it."""

import numpy as np
import pytest

from nnlab.engine import Optimizer
from nnlab.engine.training.config import PruneConfig
from nnlab.errors import InputError

from ..helpers import TrainingRun, build_network, build_trainer, create_noisy_classes, specify_layer


class PluginMomentum(Optimizer):
    """Gradient descent with a momentum of 0.5, whose velocity has the state key `key`."""

    def __init__(self, key):
        self.key = key

    def start(self, task):
        return {self.key: np.zeros_like(task.state["weights"])}

    def step(self, task):
        for _, _, gradient in task.gradients():
            task.state[self.key] = 0.5 * task.state[self.key] - task.state["eta"] * gradient
            task.move(task.state[self.key])
        return 1


def train_networks(optimizer):
    network = build_network((4,), specify_layer(size=3), specify_layer())
    trainer = build_trainer(
        network, create_noisy_classes(), optimizer, 9, prune=PruneConfig(4, 0.1)
    )
    return TrainingRun(trainer, range(3), gamma=0.5, alpha=0.5)


@pytest.mark.parametrize("key", ["velocity", "kept", "prune_mask", "gamma", "epoch", "a.b"])
def test_plugin_state_key_does_not_collide_with_trainer_state(key):
    run = train_networks(PluginMomentum(key))
    np.testing.assert_allclose(run.weights, train_networks("gradient_descent").weights)
    assert run.state[f"optimizer.{key}"].shape == run.weights.shape


@pytest.mark.parametrize("key", ["weights", "converged"])
def test_reserved_state_key_is_rejected(key):
    with pytest.raises(InputError, match=f"PluginMomentum.start .* reserved state key '{key}'"):
        train_networks(PluginMomentum(key))


def test_plugin_can_replace_weights_and_set_converged():
    class SetWeights(Optimizer):
        def step(self, task):
            task.state["weights"] = np.ones_like(task.state["weights"])
            task.state["converged"] |= True
            return 1

    run = train_networks(SetWeights())
    assert run.status == ["converged"] * 3
    np.testing.assert_array_equal(run.weights, 1)
