"""The page's player, the GIF, and the examples' pages."""

import shutil

import numpy as np
import pytest
from PIL import Image

from nnlab.report import write_page
from nnlab.report.figures import rendering

OVERFLOW_SCRIPT = (
    "[document.documentElement, ...document.querySelectorAll('.scroll')]"
    ".map(element => element.scrollWidth - element.clientWidth)"
)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable)


@pytest.fixture(scope="module")
def xor_page(run_example, tmp_path_factory):
    run = run_example("train", "xor", "repeats=1", "training.epochs=30")
    return write_page(run, tmp_path_factory.mktemp("page") / "xor.html")


def test_slider_changes_every_panel(browser, xor_page):
    page = browser.new_page(viewport={"width": 1100, "height": 900})
    events, requests = [], []
    for event in ("console", "pageerror"):
        page.on(event, events.append)
    page.on("request", lambda request: requests.append(request.url))
    page.clock.install()
    page.goto(xor_page.as_uri())
    panels = page.locator(".player figure").all()
    assert len(panels) == 4
    assert page.locator("output").inner_text() == "Epoch 30"
    final_images = [panel.screenshot() for panel in panels]

    page.get_by_role("slider").fill("3")
    assert page.locator("output").inner_text() == "Epoch 3"
    for panel, final_image in zip(panels, final_images, strict=True):
        assert panel.screenshot() != final_image

    page.get_by_role("button", name="Play").click()
    page.clock.run_for(20_000)
    assert page.locator("output").inner_text() == "Epoch 30"
    assert page.get_by_role("button", name="Play").is_visible()

    assert set(page.evaluate(OVERFLOW_SCRIPT)) == {0}
    assert events == []
    assert [url for url in requests if not url.startswith("data:")] == [xor_page.as_uri()]


def test_page_without_scripts_shows_last_frame(browser, xor_page):
    page = browser.new_page(java_script_enabled=False)
    page.goto(xor_page.as_uri())
    assert page.locator(".frame:visible").count() == 4
    assert page.locator("output").inner_text() == "Epoch 30"
    assert not page.locator("button").is_visible()


def test_largest_example_page_is_under_three_megabytes(run_example, tmp_path):
    page = write_page(run_example("train", "spirals"), tmp_path / "spirals.html")
    assert page.read_text("utf-8").count('class="frame current"') == 4
    assert page.stat().st_size < 3_000_000


def test_animation_has_one_frame_per_epoch(invoke_cli, run_example, tmp_path):
    run = run_example("sweep", "error-surface", "training.epochs=4")
    assert invoke_cli("report", run, "--animate", tmp_path / "paths.gif").exit_code == 0
    with Image.open(tmp_path / "paths.gif") as image:
        assert image.n_frames == 5
        first = np.asarray(image.convert("RGB"))
        image.seek(4)
        last = np.asarray(image.convert("RGB"))
    # The rows above 100 hold the epoch counter, which changes regardless.
    assert (first != last)[100:].any(axis=2).mean() > 0.005


@pytest.mark.parametrize(
    ("file_name", "message"),
    [("xor.gif", "training.history=true"), ("xor.mp4", "must end in .gif; got")],
)
def test_animation_errors(invoke_cli, run_example, tmp_path, file_name, message):
    run = run_example("train", "xor", "training.history=false", "training.epochs=1")
    result = invoke_cli("report", run, "--animate", tmp_path / file_name)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / file_name).exists()


def test_train_writes_page(invoke_cli, write_config, tmp_path):
    config = write_config(data={"kind": "parity", "bits": 3}, training={"epochs": 0})
    assert invoke_cli("train", config, "--html", "page.html").exit_code == 0
    assert "3-bit parity" in (tmp_path / "page.html").read_text("utf-8")


def test_wide_table_fits_window(browser, run_example, tmp_path, monkeypatch):
    monkeypatch.setattr(rendering, "MAX_DETAILED_RUNS", 0)
    monkeypatch.setattr(rendering, "MAX_DETAILED_GROUPS", 0)
    changes = ["optimizer=scaled_conjugate_gradient", "hyperparameters={gamma: 0.00123}"]
    changes += ["error=squared", "init={kind: uniform, range: 0.5}", "seed=123456"]
    runs = [run_example("train", "xor", "training.epochs=1", *each) for each in ([], changes)]
    page = browser.new_page(viewport={"width": 1100, "height": 900})
    page.goto(write_page(runs, tmp_path / "page.html").as_uri())
    assert page.locator("table").count() > 1
    assert set(page.evaluate(OVERFLOW_SCRIPT)) == {0}
