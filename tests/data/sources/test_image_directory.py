import numpy as np
import pytest
from PIL import Image

from nnlab.errors import InputError


def save_image(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def test_images_of_mixed_size_and_mode_are_converted(load_data, tmp_path):
    grey = Image.new("L", (80, 40), 51)
    save_image(grey, tmp_path / "dark/1.png")
    save_image(grey.convert("P"), tmp_path / "dark/2.GIF")
    save_image(grey.convert("CMYK").resize((9, 9)), tmp_path / "dark/deeper/3.tiff")
    save_image(Image.fromarray(np.full((40, 80), 51 * 257, np.uint16)), tmp_path / "dark/4.png")
    save_image(Image.new("RGBA", (80, 40), (0, 0, 0, 0)), tmp_path / "light/1.png")
    for name in (".DS_Store", "dark/._1.png", "light/Thumbs.db"):
        (tmp_path / name).write_bytes(b"not an image")
    dataset = load_data("images", path=str(tmp_path), validation=0, test=0)
    assert dataset.x.shape == (5, 16, 32) and dataset.labels.tolist() == [0, 0, 0, 0, 1]
    np.testing.assert_allclose(dataset.x.mean((1, 2)), [0.2, 0.2, 0.2, 0.2, 1], atol=1e-5)
    skipped_message, copies_message = dataset.messages[-2:]
    assert "'light/Thumbs.db'" in skipped_message
    assert "copies of only 2" in copies_message
    (tmp_path / "light/2.jpg").write_bytes(b"not an image")
    with pytest.raises(InputError, match=r"2\.jpg"):
        load_data("images", path=str(tmp_path))


def test_color_orientation_and_split_directories_are_read(load_data, tmp_path):
    upright = Image.new("RGB", (4, 2), "red")
    upright.putpixel((0, 0), (0, 0, 255))
    exif = Image.Exif()
    exif[0x0112] = 6
    save_image(upright, tmp_path / "train/a/1.png")
    save_image(upright, tmp_path / "train/b/1.png")
    save_image(upright.rotate(90, expand=True), tmp_path / "test/b/1.png", exif=exif)
    dataset = load_data("images", path=str(tmp_path))
    assert (dataset.x * 255 == np.asarray(upright)).all() and dataset.classes == ["a", "b"]
    assert dataset.labels[dataset.splits["test"]].tolist() == [1]
    assert load_data("images", path=str(tmp_path), size=[3, 5], colour=False).x.shape == (3, 3, 5)


@pytest.mark.parametrize(
    ("dtype", "offset", "step"),
    [(np.float32, 20, 1), (np.float32, 0, 1e-6), (np.uint16, 0, 1), (np.int32, -100_000, 3)],
)
def test_images_of_any_bit_depth_are_learned(
    train_briefly, predict_rows, rng, tmp_path, dtype, offset, step
):
    for index in range(40):
        pixels = rng.integers(4, size=(4, 4))
        pixels[:, 3 * (index % 2)] += 10
        image = Image.fromarray((offset + step * pixels).astype(dtype))
        save_image(image, tmp_path / "images" / ("left", "right")[index % 2] / f"{index}.tif")
    data = {"kind": "images", "path": str(tmp_path / "images")}
    run, metadata = train_briefly(data, architecture=["sigmoid"])
    assert metadata["summary"]["means"]["test_accuracy"] == 1
    rows, _ = predict_rows(run, tmp_path / "images")
    assert [row["prediction"] for row in rows] == ["left"] * 20 + ["right"] * 20


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_rotated_tiff_keeps_its_sides(load_data, tmp_path, dtype, compression):
    pixels = np.arange(15).reshape(3, 5).astype(dtype)
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in "ab":
        image = Image.fromarray(np.rot90(pixels))
        save_image(image, tmp_path / name / "1.tif", exif=exif, compression=compression)
    dataset = load_data("images", path=str(tmp_path), validation=0, test=0)
    np.testing.assert_allclose(dataset.x[0] * (255 if dtype == np.uint8 else 1), pixels, atol=1e-5)


def test_image_with_nan_pixels_is_named(load_data, tmp_path):
    for name, value in (("a", 1), ("b", np.nan)):
        save_image(Image.fromarray(np.full((2, 2), value, np.float32)), tmp_path / name / "1.tif")
    with pytest.raises(InputError, match=r"1\.tif has pixels that are NaN"):
        load_data("images", path=str(tmp_path))
