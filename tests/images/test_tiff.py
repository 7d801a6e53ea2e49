import io

import numpy as np
import pytest
import tifffile
from PIL import Image

import fhdgpu
from fhdgpu.images import read_mask

COLOR = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
COLOR[0, :2] = [[0], [255]]
GRAY = COLOR[..., 0]
PLANES = COLOR.transpose(2, 0, 1)


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file


def scaled(levels, white, dtype=np.uint16):
    return np.rint(levels * (white / 255)).astype(dtype)


def assert_shows(file, expected):
    expected = np.dstack([expected] * 3) if expected.ndim == 2 else expected
    np.testing.assert_array_equal(fhdgpu.read_image(file), expected)


@pytest.mark.parametrize("levels", [GRAY, COLOR], ids=["gray", "color"])
@pytest.mark.parametrize(
    "store",
    [
        *(lambda levels, bits=bits: scaled(levels, 2**bits - 1) for bits in (8, 10, 12, 14, 16)),
        lambda levels: levels / 255,
        lambda levels: levels.astype(np.float32),
        lambda levels: levels * np.float32(1e-6),
        lambda levels: levels.astype(np.int16) * 8 - 1000,
        lambda levels: levels.astype(np.uint32) * 100_000,
    ],
)
def test_samples_of_any_type_and_depth_fill_the_range(levels, store):
    assert_shows(tiff(store(levels), photometric="rgb" if levels.ndim == 3 else None), levels)


def test_a_stated_depth_keeps_a_dark_image_dark():
    dark = GRAY // 8
    assert_shows(tiff(scaled(dark, 4095), extratags=[(281, "H", 1, 4095)]), dark)
    assert_shows(tiff(scaled(dark, 65535)), dark)


def test_missing_values_are_black():
    levels = (GRAY / 255).astype(np.float32)
    levels[0, 0] = np.nan
    assert_shows(tiff(levels), GRAY)
    assert_shows(tiff(np.nan_to_num(levels, nan=-9999), extratags=[(42113, "s", 0, "-9999")]), GRAY)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("samples", "options", "expected"),
    [
        (PLANES, {"photometric": "rgb", "planarconfig": "separate"}, COLOR),
        (COLOR, {"compression": "lzw", "tile": (16, 16), "byteorder": ">", "bigtiff": True}, COLOR),
        (COLOR, {"photometric": "minisblack", "planarconfig": "contig"}, COLOR),
        (np.dstack([COLOR, GRAY]), {"extrasamples": ["unassalpha"]}, np.dstack([COLOR, GRAY])),
        (np.dstack([COLOR, GRAY]), {"extrasamples": ["unspecified"]}, COLOR),
        (~GRAY, {"photometric": "miniswhite"}, GRAY),
        (PLANES, {"photometric": "minisblack"}, GRAY),
        (PLANES, {"imagej": True, "metadata": {"axes": "CYX"}}, COLOR),
        (np.stack([PLANES, ~PLANES], 1), {"ome": True, "metadata": {"axes": "CZYX"}}, COLOR),
    ],
    ids=["planar", "tiled", "bands", "alpha", "extra band", "negative", "stack", "ImageJ", "OME"],
)
def test_every_layout_gives_the_same_pixels(samples, options, expected, dtype):
    assert_shows(tiff(scaled(samples, np.iinfo(dtype).max, dtype), **options), expected)


@pytest.mark.parametrize(
    ("mode", "compression"), [("1", "group4"), ("P", "tiff_lzw"), ("YCbCr", "jpeg"), ("LAB", "raw")]
)
def test_older_encodings_give_pillows_pixels(mode, compression):
    file = io.BytesIO()
    Image.fromarray(COLOR).convert(mode).save(file, "tiff", compression=compression)
    assert_shows(file, np.asarray(Image.open(file).convert("RGB")))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_a_gray_file_comes_upright(tmp_path, dtype, orientation, turns):
    stored = scaled(np.rot90(GRAY, turns), np.iinfo(dtype).max, dtype)
    tifffile.imwrite(tmp_path / "a.tif", stored, extratags=[(274, "H", 1, orientation)])
    assert_shows(tmp_path / "a.tif", GRAY)


def with_thumbnail(thumbnail_options, samples, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(COLOR[::5, ::5], **thumbnail_options)
        writer.write(samples, **options)
    return file


@pytest.mark.parametrize("options", [{"subfiletype": 1}, {"subfiletype": 1, "subifds": 1}, {}])
def test_a_thumbnail_is_passed_over(options):
    assert_shows(with_thumbnail(options, COLOR), COLOR)


def test_a_camera_raw_file_is_not_described_by_its_thumbnail():
    sensor = with_thumbnail({"subfiletype": 1, "subifds": 1}, scaled(GRAY, 4095), photometric="cfa")
    dng = tiff(COLOR, extratags=[(50706, "B", 4, (1, 4, 0, 0))])
    for file in sensor, dng, io.BytesIO(b"II*\0\x10\0\0\0CR\x02\0"):
        with pytest.raises(fhdgpu.ImageError, match="camera RAW"):
            fhdgpu.read_image(file)


def test_bands_that_are_no_colors_are_named():
    file = tiff(np.dstack([GRAY] * 5), photometric="minisblack", planarconfig="contig")
    with pytest.raises(fhdgpu.ImageError, match="5 bands"):
        fhdgpu.read_image(file)


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
@pytest.mark.parametrize("end", [6, 100, -50])
def test_a_truncated_file_is_reported(compression, end):
    with pytest.raises(fhdgpu.ImageError, match="damaged"):
        fhdgpu.read_image(io.BytesIO(tiff(COLOR, compression=compression).getvalue()[:end]))


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.int64, np.float32])
def test_a_masks_labels_are_not_scaled(dtype):
    labels = np.zeros((40, 40), dtype)
    labels[5:15, 5:15] = 1
    labels[20:30, 20:30] = 3000
    np.testing.assert_array_equal(read_mask(tiff(labels)), labels > 0)


def test_the_other_files_that_an_ome_file_names_are_not_opened(tmp_path):
    tifffile.imwrite(tmp_path / "other.tif", ~GRAY)
    planes = "".join(
        f'<TiffData FirstC="{channel}" PlaneCount="1"><UUID FileName="{name}">urn:{name}</UUID></TiffData>'
        for channel, name in enumerate(["main.tif", tmp_path / "other.tif"])
    )
    sizes = f'SizeX="{GRAY.shape[1]}" SizeY="{GRAY.shape[0]}" SizeC="2" SizeZ="1" SizeT="1"'
    pixels = f'<Pixels DimensionOrder="XYCZT" Type="uint8" {sizes}>{planes}</Pixels>'
    xml = f'<?xml version="1.0"?><OME UUID="urn:main.tif"><Image>{pixels}</Image></OME>'
    tifffile.imwrite(tmp_path / "main.tif", GRAY, description=xml, metadata=None)
    assert tifffile.imread(tmp_path / "main.tif").shape == (2, *GRAY.shape)
    assert_shows(tmp_path / "main.tif", GRAY)
