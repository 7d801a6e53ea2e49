"""Images of 16 bits or floats share one value range with their series."""

import io
import shutil

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import fhdgpu
from fhdgpu import extract
from tests.collection.test_extraction import run

RAMP = np.arange(256).reshape(16, 16) / 255


def save(path, samples):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(samples))
    else:
        tifffile.imwrite(path, samples, photometric="rgb" if samples.ndim == 3 else None)
    return path


def frame(brightest, dtype=np.uint16, is_color=False):
    levels = (RAMP * brightest).astype(dtype)
    return np.dstack([levels] * 3) if is_color else levels


def describe(*frames, black=0, white):
    """The vectors of frames that are scaled to 8 bits by the definition."""
    scaled = [
        np.rint((levels.astype(float) - black) * 255 / (white - black)).clip(0, 255) for levels in frames
    ]
    return histogram().transform([levels.astype(np.uint8) for levels in scaled])


def histogram():
    return fhdgpu.ColorHistogram(object="whole")


@pytest.mark.parametrize(
    ("ending", "dark", "light", "black", "white"),
    [
        ("png", frame(250), frame(1100), 0, 4095),
        ("png", frame(1000, is_color=True), frame(5000, is_color=True), 0, 16383),
        ("tif", frame(1000, is_color=True), frame(1200, is_color=True), 0, 4095),
        ("tif", frame(1, np.float32), frame(40, np.float32), 0, 255),
        ("tif", frame(255, np.int16) - 900, frame(1020, np.int16) - 900, -900, 120),
    ],
)
def test_a_series_has_one_range_in_every_interface(tmp_path, ending, dark, light, black, white):
    expected = describe(dark, light, black=black, white=white)
    files = [save(tmp_path / f"frames/dark.{ending}", dark), save(tmp_path / f"frames/light.{ending}", light)]
    np.testing.assert_array_equal(histogram().transform(files), expected)
    np.testing.assert_array_equal(histogram().transform([file.read_bytes() for file in files]), expected)
    np.testing.assert_array_equal(histogram().fit(files).transform(files[:1]), expected[:1])
    if ending == "png":
        opened = [Image.open(io.BytesIO(file.read_bytes())) for file in files]
        np.testing.assert_array_equal(histogram().transform(opened), expected)

    store = extract(tmp_path / "frames", tmp_path / "a.fhd", histogram())
    np.testing.assert_array_equal(store.vectors(), expected)
    query = shutil.copy(files[0], tmp_path)
    np.testing.assert_array_equal(store.descriptor().transform([query]), expected[:1])
    (found,) = fhdgpu.neighbor_table(store, query, 1).to_pylist()
    assert (found["path"], found["distance"]) == (files[0].name, 0)


def test_a_lighter_frame_widens_the_range_and_renews_only_the_deep_rows(tmp_path):
    folder = tmp_path / "frames"
    save(folder / "a.png", frame(1000))
    save(folder / "b.png", frame(255, np.uint8))
    extract(folder, tmp_path / "a.fhd", histogram())
    save(folder / "c.png", frame(200))
    assert run(folder, tmp_path / "a.fhd")[1] == 1
    store, n_described = run(save(folder / "d.png", frame(4000)), tmp_path / "a.fhd")
    assert (store.paths, n_described) == (["a.png", "b.png", "c.png", "d.png"], 3)
    expected = describe(frame(1000), frame(200), frame(4000), white=4095)
    np.testing.assert_array_equal(store.vectors()[[0, 2, 3]], expected)


@pytest.mark.parametrize(
    ("dtype", "is_color", "defect"),
    [(np.uint16, False, 65535), (np.uint16, True, 65535), (np.int16, False, -32768)],
)
def test_a_defective_pixel_does_not_set_the_range(tmp_path, dtype, is_color, defect):
    sound = frame(4000, dtype, is_color).repeat(4, 0).repeat(4, 1)
    damaged = sound.copy()
    damaged[5, 5] = defect
    files = [save(tmp_path / "a.tif", sound), save(tmp_path / "b.tif", damaged)]
    np.testing.assert_array_equal(histogram().transform(files), describe(sound, damaged, white=4095))


def test_a_small_bright_object_is_no_defect(tmp_path):
    levels = frame(200).repeat(8, 0).repeat(8, 1)
    levels[5:7, 5:7] = 4000
    pixels = fhdgpu.read_image(save(tmp_path / "bead.tif", levels))
    np.testing.assert_array_equal(pixels[..., 0], np.rint(levels * (255 / 4095)))


def test_a_query_far_outside_the_range_is_refused(tmp_path):
    save(tmp_path / "frames/a.tif", frame(4000))
    store = extract(tmp_path / "frames", tmp_path / "a.fhd", histogram())
    for levels in frame(65535), frame(65535) * (RAMP > 0.9):
        with pytest.raises(fhdgpu.ImageError, match=r"query.tif.*0 to 65535, lie far outside.*0 to 4095"):
            fhdgpu.neighbor_table(store, save(tmp_path / "query.tif", levels), 1)
    lighter = store.descriptor().transform([save(tmp_path / "query.tif", frame(5000))])
    np.testing.assert_array_equal(lighter, describe(frame(5000), white=4095))


def test_other_types_of_sample_are_other_series(tmp_path):
    frames = [frame(4095), frame(16383, is_color=True), frame(255, np.float32), frame(1, np.float32, True)]
    for number, samples in enumerate(frames):
        save(tmp_path / f"frames/{number}.tif", samples)
    store = extract(tmp_path / "frames", tmp_path / "a.fhd", histogram())
    expected = [describe(samples, white=samples.max())[0] for samples in frames]
    np.testing.assert_array_equal(store.vectors(), expected)


def test_the_range_of_the_colors_does_not_apply_to_alpha(tmp_path):
    alpha = np.where(RAMP > 0.5, 65535, 20000).astype(np.uint16)
    files = [save(tmp_path / f"{n}.png", np.dstack([frame(n), alpha])) for n in (300, 1000)]
    expected = np.dstack([np.rint(frame(300) * (255 / 1023)), alpha >> 8]).astype(np.uint8)
    np.testing.assert_array_equal(histogram().transform(files)[:1], histogram().transform([expected]))
