"""The values behind the figures that show how a network learns."""

import shutil

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import nnlab
from nnlab.errors import InputError
from nnlab.report.builder import build_report
from nnlab.report.figures import (
    fitted_curve,
    fonts,
    hidden_units,
    learning_curves,
    misclassified,
    playback,
    rendering,
    weights,
)
from nnlab.report.figures.labels import get_network_index
from nnlab.report.figures.panels import Lines
from nnlab.report.weight_plane import fit_plane

# The patterns of configs/error-surface.yaml.
X = np.array([-0.4, -0.1, 0.2, 0.5])
T = np.array([0.3, 0.7, 1.5, 1.9])


def read_entry(run, network=None):
    return build_report(run, network=network).entries[0]


def read_texts(captioned):
    return [text.get_text() for text in captioned.figure.axes[0].texts]


def read_numbers(captioned):
    return [float(text.replace("−", "-")) for text in read_texts(captioned)]


def test_two_weight_surface_is_exact(run_example):
    source = playback.find_sweep_paths(read_entry(run_example("sweep", "error-surface")))
    plane = fit_plane(source.paths)
    weight, bias = 0.7, -1.3
    actual = source.paths.compute_objective(plane.to_weights(np.array([[weight, bias]])))
    assert actual == pytest.approx(0.5 * np.square(T - weight * X - bias).sum())


def test_sweep_paths_share_one_surface(run_example):
    source = playback.find_sweep_paths(read_entry(run_example("sweep", "error-surface")))
    panel = playback.create_playback(source).panels[1]
    assert panel.figure.get_suptitle().strip() == "Error surface"
    assert [trajectory.label for trajectory in source.paths.trajectories] == [
        "gradient descent, α = 0",
        "gradient descent, α = 0.3",
        "conjugate gradient",
    ]
    descent, _, conjugate = (
        shape.vertices[0] for shape in panel.get_shapes(np.inf) if isinstance(shape, Lines)
    )
    bias_steps = np.diff(descent[:12, 1])
    assert (bias_steps[1:] * bias_steps[:-1] < 0).all()
    np.testing.assert_allclose(conjugate[2], np.polyfit(X, T, 1), rtol=1e-6)


def test_runs_on_same_data_share_one_surface(run_example):
    runs = [run_example("train", "error-surface", f"alpha={alpha}") for alpha in (0, 0.3)]
    source = playback.find_group_paths(build_report(runs).groups[0])
    assert {trajectory.label for trajectory in source.paths.trajectories} == {"α = 0", "α = 0.3"}


def test_projected_surface_includes_penalties(run_example):
    entry = read_entry(run_example("train", "sine", "repeats=3", "training.epochs=20"), 0)
    source = playback.find_run_path(entry)
    plane = fit_plane(source.paths)
    at_origin = source.paths.compute_objective(plane.to_weights(np.zeros((1, 2))))
    assert at_origin == pytest.approx(entry.trained.network_results.objective[0])
    (captioned,) = playback.draw_run_error_surface(entry)
    assert "projection" in captioned.figure.get_suptitle()


def test_fitted_curve_matches_predictions_and_slopes(run_example):
    run = run_example("train", "sine", "repeats=3", "training.epochs=20")
    (captioned,) = fitted_curve.draw_fitted_curve(read_entry(run))
    axes = captioned.figure.axes[0]
    x, y = next(line for line in axes.lines if line.get_label() == "ensemble").get_data()
    np.testing.assert_allclose(y, nnlab.load(run).predict(x[:, None])["prediction"], atol=1e-9)
    marks = np.array(axes.collections[0].get_segments())
    steps = marks[:, 1] - marks[:, 0]
    np.testing.assert_allclose(steps[:, 1] / steps[:, 0], np.cos(marks.mean(1)[:, 0]))


def test_hidden_activations_of_encoder(run_example):
    run = run_example("train", "encoder")
    (captioned,) = hidden_units.draw_hidden_units(read_entry(run))
    stored = nnlab.load(run).weights
    expected = 1 / (1 + np.exp(-stored["layer0.weights"][0].T - stored["layer0.bias"][0]))
    np.testing.assert_allclose(read_numbers(captioned), expected.ravel(), atol=0.005)


def test_hinton_diagram_uses_data_units(write_config, run_to_completion, tmp_path):
    (tmp_path / "xor.csv").write_text("a,b,y\n" + "0,0,no\n0,1,yes\n1,0,yes\n1,1,no\n" * 3)
    config = write_config(
        data={"kind": "table", "path": "xor.csv", "target": "y", "validation": 0, "test": 0},
        architecture=[{"unit": "tanh", "size": 2}, "sigmoid"],
        training={"epochs": 5},
    )
    run = run_to_completion("train", config)
    assert run.encoder["input_scale"] == [2, 2]
    hidden = next(weights.draw_weights(read_entry(run)))
    assert "in the data's units" in hidden.figure.get_suptitle()
    # The network sees 2x − 1, so w·(2x − 1) + b = 2w·x + (b − Σw).
    matrix, bias = run.weights["layer0.weights"][0], run.weights["layer0.bias"][0]
    expected = np.column_stack([2 * matrix, bias - matrix.sum(1)])
    np.testing.assert_allclose(read_numbers(hidden), expected.ravel(), rtol=0.05)


def test_hinton_diagram_of_product_units_is_labelled_as_scaled(run_example):
    run = run_example("train", "circle", "repeats=1", "training.epochs=1", "data.scale=standard")
    assert "on scaled data" in next(weights.draw_weights(read_entry(run))).figure.get_suptitle()


def test_gallery_shows_most_confident_errors(get_cached_run):
    entry = read_entry(get_cached_run("digits"))
    arrays = entry.trained.diagnostics
    (captioned,) = misclassified.draw_misclassified(entry)
    is_wrong = arrays["actual"] != arrays["predicted"]
    assert len(captioned.figure.axes[0].images) == is_wrong.sum()
    worst = np.where(is_wrong, arrays["probabilities"].max(1), 0).argmax()
    actual_text, predicted_text = read_texts(captioned)[:2]
    assert actual_text == str(arrays["actual"][worst])
    assert predicted_text.startswith(f"→ {arrays['predicted'][worst]}, ")


def test_best_epoch_is_that_of_saved_weights(write_config, run_to_completion):
    config = write_config(
        data={"kind": "function", "patterns": 12, "noise": 0.5, "validation_patterns": 20},
        architecture=[{"unit": "tanh", "size": 10}, "linear"],
        optimizer="lbfgs",
        training={"epochs": 60, "patience": 100},
    )
    sparse = run_to_completion("train", config)
    every_epoch = run_to_completion("train", config, "training.log_every=1").metrics
    axes = next(learning_curves.draw_learning_curves(read_entry(sparse))).figure.axes[0]
    marker = next(line for line in axes.lines if line.get_label().startswith("best epoch"))
    best_row = every_epoch.loc[every_epoch.validation_error.idxmin()]
    assert marker.get_xydata()[0] == pytest.approx([best_row.epoch, best_row.validation_error])


def test_network_option_selects_network(run_example):
    run = run_example("train", "sine", "repeats=3", "training.epochs=20")
    errors = nnlab.load(run).results.validation_error
    assert get_network_index(read_entry(run, "best")) == errors.idxmin()
    (captioned,) = playback.draw_network(read_entry(run, "1"))
    assert captioned.caption.startswith("Network 1")
    with pytest.raises(InputError, match=r"network must be in \[0, 2\] .* got 3"):
        read_entry(run, "3")
    with pytest.raises(InputError, match=r"network must be 'best' or .* got 'worst'"):
        read_entry(run, "worst")


def test_corrupt_history_is_reported(run_example, tmp_path):
    run = shutil.copytree(run_example("sweep", "error-surface"), tmp_path / "run")
    np.savez(run / "history.npz", path=np.zeros(3))
    with pytest.warns(UserWarning, match="history.npz cannot be read .array epoch is missing"):
        assert [path.name for path in nnlab.save_figures(run, tmp_path, "svg")] == ["sweep.svg"]


def write_font(path, character):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((900, 0))
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "triangle"])
    builder.setupCharacterMap({ord(character): "triangle"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "triangle": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "triangle": (1000, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Test Sans", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


@pytest.mark.filterwarnings("error")
def test_chinese_label_uses_installed_font_or_gives_one_message(
    invoke_cli, run_example, tmp_path, monkeypatch, caplog
):
    run = shutil.copytree(run_example("train", "error-surface", "alpha=0"), tmp_path / "猫")
    monkeypatch.setattr(rendering, "RUN_FIGURES", (playback.draw_network, weights.draw_weights))
    bundled_fonts = [font for font in font_manager.fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled_fonts)

    def save_with_fonts(*paths):
        monkeypatch.setattr(font_manager, "findSystemFonts", lambda: list(map(str, paths)))
        fonts._select_families.cache_clear()
        result = invoke_cli("report", run, "--figures", tmp_path / "figures")
        return " ".join(result.stderr.split()), (tmp_path / "figures/network.png").read_bytes()

    messages, without_font = save_with_fonts()
    assert messages.count("No installed font has the character '猫'") == 1
    write_font(tmp_path / "test.ttf", "猫")
    messages, with_font = save_with_fonts(tmp_path / "test.ttf")
    assert "No installed font" not in messages
    assert with_font != without_font
    assert caplog.records == []
