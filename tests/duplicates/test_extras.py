"""A file is marked only if the kept one has all its metadata, color channels and trailing data too."""

import os

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, PngImagePlugin


def exif(**tags):
    """Return EXIF data with these tags. GPS tags go into their own directory."""
    data = Image.Exif()
    for name, value in tags.items():
        if name.startswith("GPS"):
            data.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS[name]] = value
        else:
            data[ExifTags.Base[name]] = value
    return data


def chunk(name, text):
    """Return the argument that saves a PNG file with one more chunk."""
    chunks = PngImagePlugin.PngInfo()
    chunks.add(name, text.encode())
    return chunks


def append(image, path, text):
    """Save an image, followed by other data."""
    image.save(path, lossless=True)
    path.write_bytes(path.read_bytes() + text.encode())


def save_two_views(image, path, text):
    """Save an MPO file whose second image has a color."""
    image.copy().save(path, "MPO", save_all=True, append_images=[Image.new("RGB", image.size, text)])


WRITERS = {
    "exif.jpg": lambda image, path, text: image.save(path, exif=exif(Make=text)),
    "gps.jpg": lambda image, path, text: image.save(path, exif=exif(GPSMapDatum=text)),
    "unreadable.png": lambda image, path, text: image.save(path, exif=text.encode()),
    "xmp.jpg": lambda image, path, text: image.save(path, xmp=text.encode()),
    "comment.jpg": lambda image, path, text: image.save(path, comment=text),
    "dpi.jpg": lambda image, path, text: image.save(path, dpi=(100 * len(text),) * 2),
    "views.jpg": save_two_views,
    "text.png": lambda image, path, text: image.save(path, pnginfo=chunk(b"tEXt", f"Title\0{text}")),
    "private.png": lambda image, path, text: image.save(path, pnginfo=chunk(b"prVt", text)),
    "xmp.webp": lambda image, path, text: image.save(path, xmp=text.encode(), lossless=True),
    "size.ome.tif": lambda image, path, text: tifffile.imwrite(
        path, np.asarray(image), metadata={"PhysicalSizeX": len(text)}
    ),
    **{f"trailing.{ending}": append for ending in ("jpg", "png", "webp", "bmp")},
}


def kept(groups):
    """Return the paths of the files to keep in the only group."""
    [group] = groups
    return sorted(copy.path for copy in group if copy.keep)


@pytest.fixture
def small(cat):
    return cat.reduce(3)


@pytest.mark.parametrize("name", WRITERS)
def test_files_with_different_extras_are_both_kept_and_replace_an_older_bare_one(find, folder, small, name):
    for text in "red", "green":
        WRITERS[name](small, folder / f"{text}-{name}", text)
    small.save(bare := folder / ("bare.jpg" if name.endswith("jpg") else "bare.png"))
    os.utime(bare, (0, 0))
    assert kept(find()) == [f"green-{name}", f"red-{name}"]


@pytest.mark.parametrize("name", WRITERS)
def test_a_reduced_copy_is_kept_if_only_it_has_an_extra(find, folder, cat, name):
    WRITERS[name](cat.resize((150, 100)), folder / name, "red")
    assert kept(find({"a.bmp": cat})) == ["a.bmp", name]


@pytest.mark.parametrize("size", [(300, 200), (150, 100)])
def test_a_file_is_marked_if_the_kept_one_has_all_its_tags(find, folder, cat, size):
    cat.resize(size).save(folder / "a.jpg", exif=exif(Make="A camera", Orientation=1), dpi=(72, 72))
    cat.save(folder / "b.png", exif=exif(Make="A camera", GPSMapDatum="WGS-84"))
    assert kept(find()) == ["b.png"]


@pytest.mark.parametrize(("mode", "name"), [("CMYK", "inks.tif"), ("P", "indices.png")])
def test_a_file_with_other_channels_is_kept_before_its_colors(find, small, mode, name):
    converted = small.convert(mode)
    assert kept(find({"a.png": converted.convert("RGB"), name: converted})) == [name]


def test_a_file_with_a_color_profile_is_kept_before_one_without(find, folder, small):
    small.save(folder / "a.png")
    small.save(
        folder / "b.png", icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    )
    assert kept(find()) == ["b.png"]


def test_colors_under_transparent_pixels_count(find, small):
    whole = np.array(small.convert("RGBA"))
    whole[:20, :, 3] = 0
    erased = whole.copy()
    erased[:20] = 0
    assert kept(find({"a.png": Image.fromarray(erased), "whole.png": Image.fromarray(whole)})) == [
        "whole.png"
    ]
