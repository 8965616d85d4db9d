import json

import numpy as np
import pytest

from nnlab.errors import InputError
from nnlab.runs.encoder_file import parse_encoder, serialize_encoder

MIXED_TABLE = "size,flag,colour,debt,y\n" + "".join(
    f"{1 + row / 2},{int(row == 3)},{('red', 'green', 'blue')[row % 3]},{row % 5 * 100},{row % 2}\n"
    for row in range(30)
)


def test_auto_scaling_standardizes_numbers_and_keeps_a_fixed_step_for_rare_flags(
    load_csv, fit_and_encode
):
    encoder, patterns = fit_and_encode(load_csv(MIXED_TABLE))
    x = dict(zip(encoder.feature_names, patterns.x[0].T, strict=True))
    assert np.allclose(patterns.x.mean(1), 0)
    assert np.allclose([x["size"].std(), x["debt"].std()], 1)
    assert np.allclose([np.ptp(x["flag"]), np.ptp(x["colour=red"])], [2, 1])
    assert np.allclose(fit_and_encode(load_csv(MIXED_TABLE, scale="standard"))[1].x.std(1), 1)


def test_scale_none_leaves_inputs_and_targets_unchanged(load_npz, fit_and_encode, rng):
    x, t = rng.normal(50, 9, (12, 3, 2)), rng.normal(1e6, 1e5, (12, 2))
    _, patterns = fit_and_encode(load_npz({"x": x, "t": t}, scale="none"), value_range=(0.1, 0.9))
    assert (patterns.x[0] == x).all() and (patterns.t[0] == t).all()


def test_auto_scaling_does_not_amplify_mostly_blank_pixels(load_npz, fit_and_encode, rng):
    x = np.c_[rng.integers(256, size=(300, 60)), np.r_[1, 2, np.zeros(298)]]
    encoder, _ = fit_and_encode(load_npz({"x": x, "t": np.arange(300) % 2}))
    assert 255 * encoder.input_scale[-1] < 5


def test_product_scaling_produces_no_zero(load_csv, load_data, fit_and_encode):
    for dataset in (
        load_csv(MIXED_TABLE),
        load_data("drawn_digits", patterns=50),
        load_data("parity", inputs="zero_one"),
    ):
        assert np.abs(fit_and_encode(dataset, "product")[1].x).min() > 0.05


def test_product_scaling_keeps_origin_and_replaces_unseen_zero(load_csv, fit_and_encode):
    text = "a,split,y\n4,train,0\n1,train,1\n2,train,0\n1e-200,test,1\n0,test,1\n"
    x = fit_and_encode(load_csv(text, split="split"), "product")[1].x[0, :, 0]
    np.testing.assert_allclose(x, [2, 0.5, 1, 5e-201, 0.25])


def test_unscaled_zero_input_to_product_unit_is_rejected(load_csv, fit_and_encode):
    with pytest.raises(InputError, match=r"input 'flag' is 0"):
        fit_and_encode(load_csv(MIXED_TABLE, scale="none"), "product")


@pytest.mark.parametrize(("unit", "shape"), [("conv", (6, 6, 3)), ("time_delay", (9, 3))])
def test_sliding_window_layer_is_scaled_per_channel(load_npz, fit_and_encode, rng, unit, shape):
    x = rng.normal([0, 10, -5], [1, 100, 0.01], (20, *shape))
    encoder, patterns = fit_and_encode(load_npz({"x": x, "t": np.arange(20) % 2}), unit)
    channels = patterns.x.reshape(-1, 3)
    assert encoder.input_scale.shape == encoder.input_offset.shape == (3,)
    assert np.allclose(channels.mean(0), 0) and np.allclose(channels.std(0), 1)


@pytest.mark.parametrize("value_range", [None, (0.1, 0.9)])
@pytest.mark.parametrize("shape", [(40,), (40, 2)])
def test_large_targets_round_trip_through_scaling(
    load_npz, fit_and_encode, rng, value_range, shape
):
    t = rng.normal(5e6, 1e6, shape)
    encoder, patterns = fit_and_encode(
        load_npz({"x": rng.normal(size=40), "t": t}), value_range=value_range
    )
    actual = (patterns.t.min(), patterns.t.max()) if value_range else patterns.t.std(1)
    assert np.allclose(actual, value_range or 1)
    np.testing.assert_allclose(encoder.decode_values(patterns.t[0]), t.reshape(40, -1))


def test_target_matrix_is_unchanged_unless_levels_are_set(load_npz, fit_and_encode):
    contents = {"x": np.eye(3), "t": np.array([[1, -1], [-1, -1], [1, 1]])}
    dataset = load_npz(contents)
    assert (fit_and_encode(dataset)[1].t[0] == contents["t"]).all() and not dataset.exclusive
    softened = fit_and_encode(load_npz(contents, targets=[0.1, 0.9]))[1].t[0]
    assert softened.tolist() == [[0.9, 0.1], [0.1, 0.1], [0.9, 0.9]]


def test_decode_probabilities_inverts_levels_and_preserves_argmax(load_npz, fit_and_encode):
    three, _ = fit_and_encode(load_npz({"x": np.eye(3), "t": ["a", "b", "c"]}), levels=(0.1, 0.9))
    outputs = np.array([[0.1, 0.3, 0.7], [0.01, 0.05, 0.02], [0.95, 0.99, 0.0]])
    actual = three.decode_probabilities(outputs)
    np.testing.assert_allclose(actual[0], [0, 0.25, 0.75], atol=1e-9)
    assert actual.argmax(1).tolist() == [2, 1, 1] and np.allclose(actual.sum(1), 1)
    two, _ = fit_and_encode(load_npz({"x": np.eye(2), "t": [0, 1]}), levels=(-1, 1))
    actual = two.decode_probabilities(np.array([[0.5], [3.0]]))
    assert actual.tolist() == [[0.25, 0.75], [1e-12, 1 - 1e-12]]


def test_encoder_round_trips_through_json(load_csv, fit_and_encode):
    dataset = load_csv(MIXED_TABLE)
    encoder, patterns = fit_and_encode(dataset, "product", levels=(-1.0, 1.0))
    restored = parse_encoder(json.loads(json.dumps(serialize_encoder(encoder), allow_nan=False)))
    assert restored.spec == encoder.spec and restored.input_shape == encoder.input_shape
    assert (restored.encode(dataset, np.arange(30), float).x == patterns.x).all()
    with pytest.raises(InputError, match="damaged"):
        parse_encoder({"coding": {}})
