import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

import fhdgpu
from fhdgpu import read_image
from fhdgpu.images import load, read_mask
from tests import pictures


def png(width, height, depth, kind, rows, *chunks):
    parts = [(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0)), *chunks]
    parts += [(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows))), (b"IEND", b"")]
    body = b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in parts
    )
    return io.BytesIO(b"\x89PNG\r\n\x1a\n" + body)


@pytest.mark.parametrize("form", ["png", "webp", "tiff", "bmp", "ppm", "gif"])
def test_every_lossless_form_gives_the_same_pixels_whatever_its_name(tmp_path, rng, form):
    pixels = pictures.patches(rng) // 64 * 64
    path = pictures.save(tmp_path / "蝶.JPG", pixels, format=form, lossless=True)
    np.testing.assert_array_equal(read_image(path), pixels)


@pytest.mark.parametrize(
    ("form", "dtype", "white"),
    [("png", "u2", 65535), ("tiff", ">u2", 65535), ("ppm", "u2", 65535), ("tiff", "f4", 1)],
)
def test_deep_gray_is_scaled_not_clipped(tmp_path, form, dtype, white):
    levels = np.arange(256).reshape(16, 16)
    path = pictures.save(tmp_path / "gray", (levels * white / 255).astype(dtype), format=form)
    np.testing.assert_array_equal(read_image(path), np.dstack([levels] * 3))


@pytest.mark.parametrize(
    ("depth", "kind", "row", "key"),
    [
        (4, 0, b"\x5f", struct.pack(">H", 15)),
        (2, 0, b"\x70", struct.pack(">H", 3)),
        (16, 0, struct.pack(">2H", 1000, 60000), struct.pack(">H", 60000)),
        (16, 2, struct.pack(">6H", 1, 2, 3, 60000, 50000, 40000), struct.pack(">3H", 60000, 50000, 40000)),
    ],
)
def test_a_png_color_key_is_transparent_at_any_depth(depth, kind, row, key):
    assert read_image(png(2, 1, depth, kind, [row], (b"tRNS", key)))[0, :, 3].tolist() == [255, 0]


def test_cmyk_comes_out_as_rgb(tmp_path):
    Image.new("CMYK", (4, 4), (0, 255, 255, 0)).save(tmp_path / "red.tif")
    assert read_image(tmp_path / "red.tif")[0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize("form", ["png", "tiff"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, np.fliplr), (3, lambda x: np.rot90(x, 2)), (6, np.rot90), (8, lambda x: np.rot90(x, -1))],
)
def test_pictures_come_upright(tmp_path, rng, form, orientation, stored):
    pixels, exif = pictures.patches(rng), Image.Exif()
    exif[0x0112] = orientation
    np.testing.assert_array_equal(
        read_image(pictures.save(tmp_path / f"a.{form}", stored(pixels), exif=exif)), pixels
    )


@pytest.mark.parametrize("channels", [3, 4])
def test_an_embedded_profile_is_applied(tmp_path, channels):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"TEMP").replace(b"bXYZ", b"rXYZ").replace(b"TEMP", b"bXYZ")
    pixels = np.tile(np.uint8([200, 100, 30, 77][:channels]), (2, 2, 1))
    for profile, expected in (
        (swapped, [30, 100, 200, 77]),
        (srgb, [200, 100, 30, 77]),
        (b"junk", [200, 100, 30, 77]),
    ):
        found = read_image(pictures.save(tmp_path / "a.png", pixels, icc_profile=profile))[0, 0]
        np.testing.assert_allclose(found, expected[:channels], atol=1)


def test_bad_files_say_what_is_wrong(tmp_path, rng):
    whole = pictures.save(tmp_path / "a.jpg", pictures.patches(rng, 99, 99)).read_bytes()
    for content, words in (
        (b"", "the file is empty"),
        (b"text", "not a JPEG"),
        (whole[:-600], "damaged"),
        (png(50_000, 50_000, 8, 0, []).getvalue(), "over the limit"),
    ):
        (tmp_path / "b.jpg").write_bytes(content)
        with pytest.raises(fhdgpu.ImageError, match=rf"b\.jpg: {words}"):
            read_image(tmp_path / "b.jpg")
    with pytest.raises(FileNotFoundError):
        read_image(tmp_path / "c.jpg")


def test_masks_are_read_as_people_save_them(tmp_path):
    mask = pictures.disk((30, 30), 15, 15, 9)
    palette, inverted = (
        Image.fromarray(mask * np.uint8(1) + (mask & (np.arange(30) > 20))),
        Image.fromarray(~mask * np.uint8(1)),
    )
    palette.putpalette([0, 0, 0, 64, 0, 0, 224, 224, 192])
    inverted.putpalette([255, 255, 255, 0, 0, 0])
    soft = np.where(mask, 200, 40 * pictures.disk((30, 30), 15, 15, 11)).astype(np.uint8)
    arrays = [
        mask,
        mask * np.uint8(1),
        mask * np.uint16(65535),
        mask * np.where(np.arange(30) > 20, 255, 1).astype(np.uint8),
        soft,
        np.dstack([soft * 0, soft, soft * 0]),
        np.dstack([soft * 0] * 3 + [soft]),
    ]
    for image in palette, inverted, *map(Image.fromarray, arrays):
        image.save(tmp_path / "mask.png")
        np.testing.assert_array_equal(read_mask(tmp_path / "mask.png"), mask)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("radius", "reduction"), [(400, 4), (100, 2), (40, 1)])
def test_a_large_jpeg_is_decoded_small_but_its_object_keeps_max_side(tmp_path, masked, radius, reduction):
    mask = pictures.disk((1003, 1201), 500, 600, radius)
    path = pictures.save(tmp_path / "large.jpg", mask[..., None] * np.uint8([200, 90, 40]), quality=95)
    sample, fhd = fhdgpu.Masked(path, mask) if masked else path, fhdgpu.FHD(max_side=90)
    with fhd.opened([sample]) as (backend, samples, _):
        ((_, outcome),) = fhd.outcomes(
            backend, samples, lambda _, objects: objects.pixels.shapes.max(), False
        )
    assert outcome.result == pytest.approx(min(90, 2 * radius + 1), abs=0 if reduction > 1 else 3)
    assert load(sample, max_side=90).reduction >= reduction
