import numpy as np
import pytest

from nnlab.errors import InputError


@pytest.mark.parametrize(
    ("contents", "keys", "message"),
    [
        ({"rows": [1], "t": [1]}, {}, "no array 'x', only 'rows', 't'"),
        ({"x": [1, 2]}, {}, "no targets"),
        ({"x": [1, 2], "t": [0, 1, 0]}, {}, r"must be \(2,\)"),
        ({"x": [1, np.nan], "t": [0, 1]}, {}, "nan in pattern 1"),
        ({"x": [1, 2], "t": np.array([0, None])}, {}, "objects are not read"),
        ({"x": [1, 2], "t": [3, 3]}, {}, "only the class '3'"),
        ({"x": np.eye(2), "t": [0, 1], "tangents": np.ones((2, 1, 3))}, {}, "tangents is shaped"),
        ({"x": np.eye(2), "t": [0, 1]}, {"tangents": ["rotate"]}, "needs images shaped"),
        ({"x": [1, 2], "t": [0.5, 1.7]}, {"targets": [0, 1]}, "needs classification"),
    ],
)
def test_invalid_arrays_are_rejected(load_npz, contents, keys, message):
    with pytest.raises(InputError, match=message):
        load_npz(contents, **keys)


@pytest.mark.parametrize(
    "names", [("X", "y"), ("data", "target"), ("images", "labels"), ("arr_0", "arr_1")]
)
def test_common_array_names_are_read(load_npz, rng, names):
    arrays = [rng.normal(size=(30, 4)), np.arange(30) % 3]
    expected = load_npz(dict(zip("xt", arrays, strict=True)))
    assert load_npz(dict(zip(names, arrays, strict=True))).fingerprint == expected.fingerprint


@pytest.mark.parametrize(
    "names",
    [
        ("x_train", "y_train", "x_test", "y_test"),
        ("train_images", "train_labels", "test_images", "test_labels"),
    ],
)
def test_arrays_for_each_split_define_the_splits(train_briefly, predict_rows, rng, tmp_path, names):
    x = rng.normal(size=(60, 2))
    t = (x[:, 0] > 0).astype(int)
    path = tmp_path / "data.npz"
    np.savez(path, **dict(zip(names, [x[:45], t[:45], x[45:], t[45:]], strict=True)))
    run, metadata = train_briefly({"kind": "arrays", "path": str(path)}, architecture=["sigmoid"])
    assert metadata["data"]["sizes"] == {"train": 45, "test": 15}
    predictions = [int(row["prediction"]) for row in predict_rows(run, path)[0]]
    assert np.mean(predictions == t) > 0.9


def test_split_arrays_of_different_shapes_are_rejected(load_npz):
    with pytest.raises(InputError, match="the test arrays are shaped"):
        load_npz({"x_train": np.eye(2), "y_train": [0, 1], "x_test": np.eye(2), "y_test": [0]})


@pytest.mark.parametrize(
    ("t", "keys", "class_count"),
    [
        (np.arange(150)[:, None] % 3, {}, 3),
        (np.arange(150) % 12, {}, 12),
        (np.arange(150) % 107 + 92, {}, None),
        (np.arange(150) % 107 + 92, {"task": "classification"}, 107),
        (np.arange(150) % 107 + 92, {"inference_version": 1}, 107),
        (np.arange(150)[:, None] % 3, {"task": "regression"}, None),
        (np.arange(150)[:, None] % 3, {"inference_version": 1}, None),
    ],
)
def test_task_is_inferred_from_integer_targets(load_npz, rng, t, keys, class_count):
    dataset = load_npz({"x": rng.normal(size=(150, 2)), "t": t}, **keys)
    assert dataset.task == ("classes" if class_count else "values")
    assert len(dataset.classes or []) == (class_count or 0)


@pytest.mark.parametrize("channel_count", [1, 3])
def test_channels_first_images_equal_channels_last(load_npz, rng, channel_count):
    x = rng.random((20, 6, 8, channel_count))
    tangents = rng.random((20, 2, *x.shape[1:]))
    arrays = {"x": x, "t": np.arange(20) % 2, "tangents": tangents}
    transposed = arrays | {"x": np.moveaxis(x, 3, 1), "tangents": np.moveaxis(tangents, 4, 2)}
    dataset = load_npz(transposed)
    assert dataset.image_shape == (6, 8)
    assert dataset.fingerprint == load_npz(arrays).fingerprint
    assert load_npz(transposed, channels="last").image_shape == (channel_count, 6)
