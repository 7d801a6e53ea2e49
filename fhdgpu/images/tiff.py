"""Reading TIFF files with tifffile, which knows the layouts that laboratories and scanners write."""

import itertools
import logging
import math
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import tifffile
from PIL import ExifTags, Image, TiffImagePlugin
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from .errors import CAMERA_RAW, LOSSY_LABELS, ImageError
from .levels import alpha_to_eight_bits, to_eight_bits
from .pixels import LIMITS, MAX_PIXELS, check_header_size

_SEARCHED_PAGES = 8  # A thumbnail's image follows it closely, while a stack can have thousands of pages.
_THUMBNAIL_SIDE = 256
_MAX_SAMPLES = 5 * MAX_PIXELS  # CMYK and alpha
_FAX_COMPRESSIONS = (2, 3, 4)  # Their names differ between versions of tifffile.
LOSSY_COMPRESSIONS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_GRAY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_COLOR_MODES = {
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.YCBCR: "RGB",  # The JPEG decoder converts it.
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.CIELAB: "LAB",
}

# What tifffile logs about odd tags does not concern the pixels. Real damage is raised.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(stream: IO[bytes]) -> Image.Image:
    """Decode the main image of a TIFF file.

    Gray images keep their levels, since a mask may hold labels; `info["white"]` is then the level of white, if
    the file states it. Color images are reduced to 8 bits.
    """
    with open_tiff(stream) as tiff:
        page = _main_page(tiff)
        _check_size(page)
        if _needs_libtiff(page):
            stream.seek(0)
            image: Image.Image = TiffImagePlugin.TiffImageFile(stream)
            image.seek(page.index)
            return image
        channels = _channel_pages(tiff, page)
        image = _merge_channels(channels, page) if channels else _decode_page(page)
        image.format = "TIFF"
        image.info["icc_profile"] = page.tags.valueof("InterColorProfile")
        image.info["xmp"] = page.tags.valueof("XMP")
        image.info["is_lossy"] = page.compression == COMPRESSION.JPEG
        orientation = page.tags.valueof("Orientation")
        if orientation is not None:
            image.getexif()[ExifTags.Base.Orientation] = orientation
        return image


def read_tiff_labels(stream: IO[bytes]) -> tuple[np.ndarray, int]:
    """Return the main image's (H, W, samples) values as they are stored, and its orientation. A stack is refused."""
    with open_tiff(stream) as tiff:
        page = _main_page(tiff)
        _check_size(page)
        n_planes = count_planes(tiff)
        if n_planes > 1:
            raise ImageError(f"it is a stack of {n_planes} planes. Save each as a label image of its own")
        if page.compression in LOSSY_COMPRESSIONS:
            raise ImageError(LOSSY_LABELS)
        return _read_samples(page), page.tags.valueof("Orientation", 1)


def label_series(tiff: tifffile.TiffFile) -> list[Any]:
    """Return the series that hold a file's labels, without its previews. Each appended plane may be one."""
    main = _main_page(tiff)
    pages = ((series, series.keyframe) for series in tiff.series)
    return [
        series
        for series, page in pages
        if not (page.is_reduced or page.is_mask or _is_thumbnail_of(page, main))
    ]


def count_planes(tiff: tifffile.TiffFile) -> int:
    """Return how many planes a file of labels has.

    Samples that are stored apart count as planes, since that is how tifffile writes a stack of three or four.
    """
    n_planes = 0
    for series in label_series(tiff):
        shape = series.shape[:-1] if series.axes.endswith("S") else series.shape
        n_planes += math.prod(shape) // (series.keyframe.imagelength * series.keyframe.imagewidth)
    return n_planes


def _check_size(page: Any) -> None:
    """Refuse a page that is too large to decode."""
    check_header_size(page.imagewidth, page.imagelength)
    if max(page.size, math.prod(page.chunks)) > _MAX_SAMPLES:
        raise ImageError(f"over the limit of {LIMITS}")


def states_its_white(stream: IO[bytes]) -> bool:
    """Return whether a TIFF file says which level is white. No pixels are read."""
    with open_tiff(stream) as tiff:
        return _stated_white(_main_page(tiff)) is not None


def open_tiff(stream: IO[bytes]) -> tifffile.TiffFile:
    """Open a TIFF file, but none of the other files that an OME-TIFF file can name."""
    # tifffile looks for those only beside a file on disk, which it knows by the method `fileno`.
    reader: Any = SimpleNamespace(read=stream.read, seek=stream.seek, tell=stream.tell)
    return tifffile.TiffFile(reader, name="image.tif")


def _main_page(tiff: tifffile.TiffFile) -> Any:
    """Return the first page, unless it is a thumbnail of another."""
    pages: list[Any] = list(itertools.islice(tiff.pages, _SEARCHED_PAGES))
    if not pages:
        raise ValueError("the TIFF file holds no image")
    pages = [page.aspage() for page in pages]
    first = pages[0]
    pages += itertools.islice(first.pages or (), _SEARCHED_PAGES)
    if first.is_dng or any(page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) for page in pages):
        raise ImageError(CAMERA_RAW)
    if first.is_reduced:
        candidates = [page for page in pages if not page.is_mask] or [first]
    else:
        candidates = [first, *(page for page in pages if _is_thumbnail_of(first, page))]
    main = max(candidates, key=lambda page: page.imagewidth * page.imagelength)
    if main.is_reduced and "Make" in first.tags:
        raise ImageError(CAMERA_RAW)  # The sensor's data lies where only its maker's software looks.
    return main


def _is_thumbnail_of(small: Any, large: Any) -> bool:
    """Return whether a page is tiny, and has the proportions of one that is at least twice its size."""
    if not 0 < max(small.imagewidth, small.imagelength) <= _THUMBNAIL_SIDE or large.is_mask:
        return False
    scale = large.imagewidth / max(small.imagewidth, 1)
    # The heights may disagree by 1.5 pixels, since a thumbnail's sides are rounded.
    return scale >= 2 and abs(large.imagelength / scale - small.imagelength) <= 1.5


def _needs_libtiff(page: Any) -> bool:
    """Return whether the page has a fax or early video encoding, which Pillow reads and tifffile may not."""
    is_plain_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.compression != COMPRESSION.JPEG
    return is_plain_ycbcr or page.compression in _FAX_COMPRESSIONS or page.compression == COMPRESSION.OJPEG


def _channel_pages(tiff: tifffile.TiffFile, page: Any) -> list[Any]:
    """Return the pages of the first plane's channels, where ImageJ or OME stores a page for each."""
    if page.samplesperpixel > 1 or not (tiff.is_imagej or tiff.is_ome or tiff.is_shaped):
        return []
    series = tiff.series[0]
    if "C" not in series.axes or series.keyframe.offset != page.offset:
        return []
    axis = series.axes.index("C")
    _check_band_count(series.shape[axis])
    # "C" is the axis of channels. This many pages lie between one channel and the next.
    step = math.prod(series.shape[axis + 1 :]) // page.size
    pages = [series[channel * step] for channel in range(series.shape[axis])]
    return [] if any(channel is None for channel in pages) else pages


def _check_band_count(count: int) -> None:
    """Refuse an image with more gray bands than can be shown as red, green and blue."""
    if count > 3:
        raise ImageError(f"it has {count} bands, and none is marked as a color; save one, or three as RGB")


def _merge_channels(channels: list[Any], page: Any) -> Image.Image:
    """Decode two or three pages as the red, green and blue of one image, as ImageJ shows them."""
    planes = [channel.asarray(maxworkers=1) for channel in channels]
    planes += [np.zeros_like(planes[0])] * (3 - len(planes))
    return Image.fromarray(to_eight_bits(np.dstack(planes), _stated_white(page)))


def _decode_page(page: Any) -> Image.Image:
    """Decode one page as a Pillow image, with an alpha channel if the page marks one."""
    mode = _color_mode(page)
    samples = _read_samples(page)
    n_colors = Image.getmodebands(mode)
    if mode == "P":
        image = Image.fromarray(samples[..., 0].astype(np.uint8))
        # TIFF's palettes have 16 bits a value, but some files hold 8-bit values in them.
        palette = page.colormap[:, :256].T
        image.putpalette((palette >> 8 if palette.max() > 255 else palette).astype(np.uint8).tobytes())
    elif mode == "L":
        image = _gray_image(samples[..., 0], page)
    else:
        colors = to_eight_bits(samples[..., :n_colors], _stated_white(page))
        image = Image.frombytes(mode, (page.imagewidth, page.imagelength), colors.tobytes())

    # Extra samples follow the colors. An undeclared fourth one in RGB is taken as alpha. "Associated" alpha is
    # premultiplied into the colors.
    extras = list(page.extrasamples)
    if mode == "RGB" and samples.shape[2] == 4 and not extras:
        extras = [EXTRASAMPLE.UNASSALPHA]
    first_extra = samples.shape[2] - len(extras)
    for band, kind in enumerate(extras, first_extra):
        if kind != EXTRASAMPLE.UNSPECIFIED and mode in ("L", "P", "RGB"):
            return _with_alpha(image, samples[..., band : band + 1], kind == EXTRASAMPLE.ASSOCALPHA)
    return image


def _color_mode(page: Any) -> str:
    """Return Pillow's name for the page's colors, without alpha."""
    if page.photometric in _GRAY:
        n_bands = page.samplesperpixel - sum(kind != EXTRASAMPLE.UNSPECIFIED for kind in page.extrasamples)
        _check_band_count(n_bands)
        return "RGB" if n_bands == 3 else "L"  # GDAL marks deep RGB data as gray with two more bands.
    if page.photometric == PHOTOMETRIC.PALETTE:
        return "P" if page.bitspersample <= 8 else "L"
    if page.photometric not in _COLOR_MODES:
        name = getattr(page.photometric, "name", page.photometric)
        raise ImageError(f"the TIFF color space {name} is not read; save it as RGB or gray")
    return _COLOR_MODES[page.photometric]


def _read_samples(page: Any) -> np.ndarray:
    """Return the page as (H, W, samples); of a volume, the first slice."""
    if page.dtype is None or page.dtype.kind not in "biuf":
        raise ImageError("its samples are neither integers nor real numbers")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise ImageError(f"the TIFF compression {name} is not read; save it with LZW or Deflate")
    ends = [offset + count for offset, count in zip(page.dataoffsets, page.databytecounts, strict=False)]
    if page.compression != COMPRESSION.NONE and max(ends) > page.parent.filehandle.size:
        raise ValueError("the file is truncated")
    # The axes are planes, depth, height, width and interleaved samples. The first or the last has length 1.
    stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(stored, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    if samples.dtype.kind in "if" and page.nodata < 0:
        samples = np.where(samples == page.nodata, np.nan, samples)  # GDAL's mark for a missing value
    return samples


def _stated_white(page: Any) -> int | None:
    """Return the level of white, unless the samples' type may be wider than their data."""
    if page.dtype.kind not in "bu":
        return None
    full_range = 2**page.bitspersample - 1
    is_color_managed = "InterColorProfile" in page.tags or page.photometric not in (*_GRAY, PHOTOMETRIC.RGB)
    if page.bitspersample < 16 or is_color_managed:
        return full_range
    # The tag for the greatest value is believed only if it is the full range of 10, 12 or 14 bits.
    stated = np.max(page.tags.valueof("MaxSampleValue", 0))
    return int(stated) if stated + 1 in (1 << 10, 1 << 12, 1 << 14) else None


def _gray_image(levels: np.ndarray, page: Any) -> Image.Image:
    """Return a page's (H, W) gray levels as an image in which white is high. Deep levels keep their depth."""
    white = _stated_white(page)
    is_negative = page.photometric == PHOTOMETRIC.MINISWHITE
    if is_negative or page.bitspersample < 8:
        levels = to_eight_bits(levels, white)
        return Image.fromarray(~levels if is_negative else levels)
    if levels.dtype not in (np.uint8, np.uint16):
        fits_integers = levels.dtype.kind != "f" and levels.min() >= -(2**31) and levels.max() < 2**31
        levels = levels.astype(np.int32 if fits_integers else np.float32)
    image = Image.fromarray(levels)
    image.info["white"] = white
    return image


def _with_alpha(image: Image.Image, alpha: np.ndarray, is_premultiplied: bool) -> Image.Image:
    """Return an 8-bit image with (H, W, 1) alpha samples added. Premultiplied colors are divided by them."""
    if image.mode not in ("L", "P", "RGB"):
        image = Image.fromarray(to_eight_bits(np.asarray(image), image.info["white"]))
    colors = image if image.mode == "L" else image.convert("RGB")
    opacity = Image.fromarray(alpha_to_eight_bits(alpha)[..., 0])
    stored_mode = colors.mode + ("a" if is_premultiplied else "A")
    return Image.merge(stored_mode, (*colors.split(), opacity)).convert(colors.mode + "A")
