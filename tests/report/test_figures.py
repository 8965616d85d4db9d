"""The HTML page and the saved figures."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import nnlab
from nnlab.report.builder import build_report
from nnlab.report.figures.classification_curves import draw_classification_curves
from nnlab.report.figures.predictions import draw_predictions
from nnlab.runs.reader import RunReader


def read_svg_text(svg):
    return [text.text for text in ElementTree.parse(svg).iterfind(".//{*}text")]


@pytest.fixture
def save_figures(invoke_cli, get_cached_run, tmp_path):
    """Return a function that saves a run's figures and returns their paths by name."""

    def save(name, format="svg"):
        result = invoke_cli(
            "report", get_cached_run(name), "--figures", tmp_path, "--figure-format", format
        )
        assert result.stderr.startswith("Wrote") and result.stderr.count("\n") == 1
        return {file.stem: file for file in tmp_path.glob(f"*.{format}")}

    return save


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("parity", "solved-epochs learning-epochs learning-evaluations formulas weights-1"),
        ("prices", "surface predicted saturation"),
        ("digits", "confusion weights-1 learned-1 slopes"),
        ("optimizers", "sweep sweep-evaluations sweep-solved-epochs"),
    ],
)
def test_figure_set_depends_on_run(save_figures, run, expected):
    assert set(expected.split()) <= set(save_figures(run))


@pytest.mark.parametrize("minority_class", ["no", "yes"])
def test_calibration_and_roc_show_minority_class(tmp_path, minority_class):
    x = np.random.default_rng(0).normal(size=(200, 3))
    majority_class = "yes" if minority_class == "no" else "no"
    target = np.where(x[:, 0] > 0.6, minority_class, majority_class)
    config = {"backend": "numpy", "architecture": [{}], "epochs": 5}
    run = nnlab.train(config, data=x, target=target, out=tmp_path / "run")
    (entry,) = build_report(run).entries
    figures = [*draw_predictions(entry), *draw_classification_curves(entry)]
    axes = {name: figure.axes[0] for name, figure, _ in figures}
    assert axes["calibration"].get_xlabel() == f"predicted probability of “{minority_class}”"
    assert axes["roc"].get_ylabel() == f"recall of “{minority_class}”"
    # The largest point is the bin of the majority class, where both coordinates are near 0.
    points = axes["calibration"].collections[-1]
    assert points.get_offsets()[points.get_sizes().argmax()].max() < 0.2


def test_sweep_curve_labels_best_setting(save_figures, get_cached_run):
    table, figures = RunReader(get_cached_run("gamma")).sweep, save_figures("gamma")
    assert f"best: {table[table.best].filter(like='gamma').iloc[0, 0]}" in read_svg_text(
        figures["sweep"]
    )


def test_two_key_sweep_heat_map_shows_scores(save_figures, get_cached_run):
    cells = {
        f"{mean:.1%}".replace("100.0", "100")
        for mean in RunReader(get_cached_run("two-keys")).sweep["mean"]
    }
    assert cells <= set(read_svg_text(save_figures("two-keys")["sweep"]))


def test_figures_save_as_png_and_pdf(save_figures):
    with Image.open(save_figures("two-keys", "png")["sweep"]) as image:
        assert (image.format, image.width) == ("PNG", 1680)
    assert save_figures("two-keys", "pdf")["sweep"].read_bytes().startswith(b"%PDF")


def test_stored_initial_weights_match_untrained_network(get_cached_run):
    run = RunReader(get_cached_run("digits-untrained"))
    start = run.weights["layer0.weights"][run.diagnostics["shown"]]
    np.testing.assert_allclose(run.diagnostics["start"], start, rtol=1e-6)


def test_html_page_escapes_text_and_follows_theme(invoke_cli, get_cached_run, copy_run, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    names = ("chromium", "chromium-browser", "google-chrome")
    chromium = next(filter(None, map(shutil.which, names)), None)
    if chromium is None:
        pytest.skip("Chromium is not installed")
    file = tmp_path / "page.html"
    invoke_cli("report", copy_run("markup", "<script>"), get_cached_run("markup"), "--html", file)
    console_events, requests = [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, console_events.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())

        assert page.locator("main script, img, b").count() == 0
        assert "<script>" in page.locator("h2").all_inner_texts()
        assert "name: <script>alert(1)</script>" in page.locator("pre").first.text_content()
        svg_text = set(page.locator("svg text").all_text_contents())
        assert {"=1+1", "<b>$x$", "<img src=x>", "Difference from the best"} <= svg_text

        def measure_brightness(scheme):
            page.emulate_media(color_scheme=scheme)
            page.locator("figure").first.screenshot(path=tmp_path / "figure.png")
            with Image.open(tmp_path / "figure.png") as image:
                return np.median(image.convert("L"))

        assert measure_brightness("light") > 200 > 60 > measure_brightness("dark")
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert console_events == []
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
