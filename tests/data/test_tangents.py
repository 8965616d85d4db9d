import numpy as np


def assert_slopes_match_linear_fit(patterns):
    """Where targets are linear in the inputs, a fit gives their slopes independently."""
    x, known = patterns.x[0], ~np.isnan(patterns.slopes[0])
    weights = np.linalg.lstsq(np.c_[x, np.ones(len(x))], patterns.t[0])[0][:-1]
    np.testing.assert_allclose((patterns.tangents[0] @ weights)[known], patterns.slopes[0][known])
    assert known.sum() == known.size - 1


def test_array_tangents_and_slopes_are_scaled_consistently(load_npz, fit_and_encode, rng):
    x, weights = rng.normal(5, [1, 100, 0.1], (20, 3)), rng.normal(0, 50, (3, 2))
    tangents = rng.normal(size=(20, 4, 3))
    slopes = tangents @ weights
    slopes[0, 0, 0] = np.nan
    dataset = load_npz({"x": x, "t": x @ weights, "tangents": tangents, "slopes": slopes})
    assert_slopes_match_linear_fit(fit_and_encode(dataset, value_range=(0.1, 0.9))[1])


def test_table_slopes_are_scaled_consistently(load_csv, fit_and_encode, rng):
    rows = [f"{a},{b},{3 * a - 700 * b},3,-700\n" for a, b in rng.normal(0, [1000, 1], (20, 2))]
    text = "a,b,y,by_a,by_b\n" + "".join(rows) + "1,1,-697,,-700\n"
    dataset = load_csv(text, slopes={"b": "by_b", "a": "by_a"})
    assert dataset.input_names == ["a", "b"]
    assert_slopes_match_linear_fit(fit_and_encode(dataset)[1])


def test_image_tangents_match_finite_differences(load_npz, fit_and_encode):
    row, column = np.indices((41, 41)) - 20.0

    def render_blob(y, x):
        return np.exp(-((y - 4) ** 2) / 60 - (x + 3) ** 2 / 30)

    step, radius = 1e-4, np.sqrt(np.mean(row**2 + column**2))
    turn, growth = np.exp(-1j * step / radius) * (column + 1j * row), 1 + step / radius
    moved = [
        render_blob(row, column + step),
        render_blob(row + step, column),
        render_blob(turn.imag, turn.real),
        render_blob(row * growth, column * growth),
    ]
    contents = {"x": [render_blob(row, column)] * 2, "t": [0, 1]}
    dataset = load_npz(contents, tangents=["shift", "rotate", "scale"], smoothing=0, scale="none")
    expected = (np.array(moved) - render_blob(row, column)) / step
    np.testing.assert_allclose(fit_and_encode(dataset)[1].tangents[0, 0], expected, atol=0.005)


def test_blur_and_smoothing_match_explicit_convolution(load_npz, fit_and_encode, rng):
    contents = {"x": rng.uniform(size=(4, 7, 9)), "t": [0, 1, 0, 1]}
    kernel = np.exp(-0.5 * (np.arange(-5, 6) / 1.3) ** 2)
    kernel = np.outer(kernel, kernel) / kernel.sum() ** 2
    padded = np.pad(contents["x"], ((0, 0), (5, 5), (5, 5)), mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (11, 11), axis=(1, 2))
    smooth = (windows * kernel).sum(axis=(3, 4))
    np.testing.assert_allclose(load_npz(contents, blur=1.3).x, smooth)
    encoder, patterns = fit_and_encode(load_npz(contents, tangents=["shift"], smoothing=1.3))
    expected = np.gradient(smooth, axis=2) * encoder.input_scale
    np.testing.assert_allclose(patterns.tangents[0, :, 0], expected)
