"""`init: {kind: file, path: RUN}` reuses that run's encoder."""

import numpy as np
import pytest

MODEL = {"architecture": [{"size": 4, "activation": "tanh"}, {}], "optimizer": "lbfgs"}


@pytest.fixture
def continue_run(run_to_completion, write_config):
    """Train on `data`, and then for zero epochs from that run, with `changes` to the data."""

    def train(data, changes, weights_name="", **init):
        first = run_to_completion(
            "train", write_config(data=data, training={"epochs": 20}, **MODEL)
        )
        init |= {"kind": "file", "path": str(first.path / weights_name)}
        config = write_config(data=data | changes, init=init, training={"epochs": 0}, **MODEL)
        return first, run_to_completion("train", config)

    return train


@pytest.mark.parametrize("weights_name", ["", "weights.npz"])
@pytest.mark.parametrize(("target", "ignore"), [("price", "pet"), ("pet", "price")])
def test_zero_epochs_on_a_reordered_subset_predict_as_the_first_run(
    continue_run, pets, target, ignore, weights_name
):
    pets.to_csv("all.csv", index=False)
    subset = pets[(pets.weight > 8) & (pets.pet != "cat")].iloc[:, ::-1]
    subset.assign(extra=subset.weight**2).to_csv("subset.csv", index=False)
    data = {"kind": "table", "path": "all.csv", "target": target, "ignore": ignore}
    first, second = continue_run(data, {"path": "subset.csv"}, weights_name)
    assert second.predict("all.csv").equals(first.predict("all.csv"))


def test_encoder_fit_refits_the_scaling(continue_run, pets):
    pets.to_csv("all.csv", index=False)
    pets[pets.weight > 8].to_csv("subset.csv", index=False)
    data = {"kind": "table", "path": "all.csv", "target": "price", "ignore": "pet"}
    first, second = continue_run(data, {"path": "subset.csv"}, encoder="fit")
    assert second.encoder["input_scale"][0] > 1.2 * first.encoder["input_scale"][0]


def test_blur_and_class_levels_are_inherited(continue_run, rng):
    x = rng.random((40, 5, 5))
    np.savez("all.npz", x=x, t=np.arange(40) % 2)
    np.savez("subset.npz", x=3 * x[:20], t=np.arange(20) % 2)
    data = {"kind": "arrays", "path": "all.npz", "blur": 1, "targets": [0.1, 0.9]}
    first, second = continue_run(data, {"path": "subset.npz", "blur": None, "targets": None})
    assert second.predict(x).equals(first.predict(x))


def test_missing_column_is_named(run_to_completion, write_config, invoke_cli, pets):
    pets.to_csv("pets.csv", index=False)
    data = {"kind": "table", "path": "pets.csv", "target": "price", "ignore": "pet"}
    first = run_to_completion("train", write_config(data=data, training={"epochs": 1}, **MODEL))
    init = {"kind": "file", "path": str(first.path)}
    config = write_config(data=data | {"ignore": ["pet", "home"]}, init=init, **MODEL)
    result = invoke_cli("train", config)
    assert result.exit_code == 2
    assert "column 'home', which is not an input" in " ".join(result.stderr.split())


def test_embedding_continues_with_the_knots_of_the_first_run(run_to_completion, write_config, pets):
    pets.to_csv("all.csv", index=False)
    pets[pets.weight > 8].iloc[:, ::-1].to_csv("subset.csv", index=False)
    data = {"kind": "table", "path": "all.csv", "target": "price", "ignore": "pet"}
    layers = [{"unit": "embedding", "size": 2}, {}]
    config = write_config(data=data, architecture=layers, training={"epochs": 2})
    first = run_to_completion("train", config)
    assert first.encoder["knots"]
    second = run_to_completion(
        "train",
        first.path / "config.yaml",
        "data.path=subset.csv",
        f"init={{kind: file, path: {first.path}}}",
        "training.epochs=0",
    )
    assert second.predict("all.csv").equals(first.predict("all.csv"))
