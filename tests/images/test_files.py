import base64
import io
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

import fhdgpu
from fhdgpu import read_image
from fhdgpu.images import MissingDecoderError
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
def test_images_come_upright(tmp_path, rng, form, orientation, stored):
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


def encode(pixels, form, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, form, **options)
    return file.getvalue()


def decode(content):
    return read_image(io.BytesIO(content))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_a_jpeg_may_lack_its_end_marker_but_none_of_its_data(rng, options):
    whole = encode(rng.integers(0, 256, (24, 40, 3), np.uint8), "jpeg", **options)
    for cut in (1, 2):
        np.testing.assert_array_equal(decode(whole[:-cut]), decode(whole))
    markers = [start for start in range(3, len(whole) - 4) if whole[start] == 0xFF and whole[start + 1]]
    for end in (*markers, *range(3, len(whole) - 4, 23), len(whole) - 4):
        with pytest.raises(fhdgpu.ImageError, match="damaged"):
            decode(whole[:end])


def test_a_png_may_lack_its_end_chunk_but_none_of_its_data(rng):
    pixels = rng.integers(0, 256, (24, 40, 3), np.uint8)
    np.testing.assert_array_equal(decode(encode(pixels, "png")[:-12]), pixels)
    with pytest.raises(fhdgpu.ImageError, match="truncated"):
        decode(encode(pixels, "png")[:-40])


@pytest.mark.parametrize("resolution", [b"72\0\0", b"7\0\0\0", b"\0\0\0\0"])
def test_an_exif_tag_of_the_wrong_type_does_not_stop_the_turn(rng, resolution):
    tags = [
        struct.pack("<HHII", 0x0112, 3, 1, 6),
        struct.pack("<HHI", 0x011A, 2, resolution.index(0) + 1) + resolution,
        struct.pack("<HHII", 0x0128, 3, 1, 2),
    ]
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + b"".join(tags) + bytes(4)
    pixels = pictures.patches(rng)
    expected = np.rot90(decode(encode(pixels, "jpeg")), -1)
    np.testing.assert_array_equal(decode(encode(pixels, "jpeg", exif=exif)), expected)


@pytest.mark.parametrize("form", ["jpeg", "png", "webp"])
def test_unreadable_exif_data_is_ignored(rng, form):
    pixels = pictures.patches(rng)
    damaged = encode(pixels, form, exif=b"Exif\0\0" + bytes(20))
    np.testing.assert_array_equal(decode(damaged), decode(encode(pixels, form)))


@pytest.mark.parametrize("after_pixels", [False, True])
def test_large_png_metadata_is_passed_over(rng, after_pixels):
    pixels, large = pictures.patches(rng), zlib.compress(bytes(3 << 20))
    info = PngImagePlugin.PngInfo()
    info.add(b"zTXt", b"Comment\0\0" + large)
    content = encode(pixels, "png", pnginfo=info, icc_profile=bytes(3 << 20))
    if after_pixels:
        start = content.index(b"zTXt") - 4
        stop = start + 12 + int.from_bytes(content[start : start + 4])
        content = content[:start] + content[stop:-12] + content[start:stop] + content[-12:]
    np.testing.assert_array_equal(decode(content), pixels)


@pytest.mark.parametrize("shape", [(16, 16), (16, 16, 3)])
def test_twelve_bit_data_in_a_png_fills_the_range(shape):
    levels = np.arange(np.prod(shape)).reshape(shape) % 256
    found = decode(imagecodecs.png_encode(np.rint(levels * 4095 / 255).astype(np.uint16)))
    np.testing.assert_array_equal(found, np.broadcast_to(np.atleast_3d(levels), found.shape))


def test_avif_is_read():
    pixels = np.full((16, 24, 3), (200, 90, 40), np.uint8)
    np.testing.assert_allclose(decode(encode(pixels, "avif", quality=100)), pixels, atol=2)


#: 24 × 16 pixels of the color (200, 90, 40). The decoder that the `heic` extra installs cannot encode.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAXxtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAA"
    "ACJpbG9jAAAAAERAAAEAAQAAAAABoAABAAAAAAAAADcAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABodmMxAAAAAA5waXRt"
    "AAAAAAABAAAA/GlwcnAAAADcaXBjbwAAAHVodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMA"
    "AAMAHroCQGEAAQApQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbqrprm4CGgwIAAAAyAAAADAIRiAAEABkQBwXPBiQAAABNjb2xybmNs"
    "eAABAA0ABoAAAAAUaXNwZQAAAAAAAABAAAAAQAAAAChjbGFwAAAAGAAAAAEAAAAQAAAAAf///9gAAAAC////0AAAAAIAAAAQcGl4"
    "aQAAAAADCAgIAAAAGGlwbWEAAAAAAAAAAQABBYECAwWEAAAAP21kYXQAAAAzKAGvBjIWhzSJIPC+rx///2dX9l+J2SzWyeuEfoBj"
    "x+S3kJGe9F97GFLlPHQg9JxTuc2A"
)


def test_heic_is_read_through_pi_heif(monkeypatch):
    pytest.importorskip("pi_heif")
    np.testing.assert_allclose(decode(HEIC), np.full((16, 24, 3), (200, 90, 40)), atol=3)
    with pytest.raises(fhdgpu.ImageError, match="damaged"):
        decode(HEIC[:-20])
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(MissingDecoderError, match="pip install pi-heif"):
        decode(HEIC)


def test_floats_that_rounding_left_outside_the_unit_range_are_clipped(rng):
    pixels = pictures.patches(rng).astype(np.float32) / 255
    pixels[0, :2] = [[1], [0]]
    resized = pixels.copy()
    resized[0, :2] = [[1.0000002], [-1e-7]]
    fhd = fhdgpu.FHD(object="whole")
    np.testing.assert_array_equal(fhd.transform([resized]), fhd.transform([pixels]))
    with pytest.raises(ValueError, match="must lie in"):
        fhd.transform([pixels * 1.1])
