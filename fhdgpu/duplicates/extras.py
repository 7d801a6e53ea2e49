"""A file's *extras*: all that it holds beside the colors that it shows.

Those are metadata, color channels that sRGB does not keep, and data after the image, such as a video or a second view.
A file replaces another only if it has all the other's extras, with equal values. Whatever is not known to be a mere
detail of the encoding counts as an extra.
"""

import hashlib
import pickle
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image

# These TIFF and EXIF tags say only how the pixels are stored, or point to other tags.
_STORAGE_TAG_NAMES = """
    NewSubfileType ImageWidth ImageLength BitsPerSample Compression PhotometricInterpretation FillOrder StripOffsets
    Orientation SamplesPerPixel RowsPerStrip StripByteCounts PlanarConfiguration Predictor ColorMap TileWidth
    TileLength TileOffsets TileByteCounts ExtraSamples SampleFormat JPEGTables YCbCrSubSampling YCbCrPositioning
    ExifImageWidth ExifImageHeight ExifInteroperabilityOffset
"""
_STORAGE_TAGS: set[int] = {ExifTags.Base[name] for name in _STORAGE_TAG_NAMES.split()}
_EXIF_DIRECTORIES = (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo)
# These PNG chunks and JPEG segments say only how the pixels are stored, or are listed from what Pillow makes of them.
_STORAGE_CHUNKS = b"IHDR PLTE IDAT tRNS acTL fcTL fdAT sRGB bKGD iCCP eXIf pHYs".split()
_STORAGE_SEGMENTS = (b"JFIF\0", b"Adobe\0", b"Exif\0", b"ICC_PROFILE\0")
# Programs write these when they do not know the resolution.
_DEFAULT_DPI = (0, 1, 72, 96)
# In these modes a sample is no sRGB level. A palette's index may be a class number.
_CONVERTED_MODES = ("CMYK", "LAB", "P", "PA")

Extra = tuple[Any, Any]  # a name and a value


def list_extras(image: Image.Image, pixels: np.ndarray, file: IO[bytes]) -> frozenset[bytes]:
    """Return a digest of each extra of an open image, which has been decoded from `file` to `pixels`."""
    position = file.tell()
    file.seek(0)
    extras = _tiff_tags(file) if image.format == "TIFF" else list(_in_container(image, file.read()))
    file.seek(position)  # Pillow reads an animation's next frame from there.
    resolution = np.array(image.info.get("dpi", ()), float).round().tolist()
    extras += [*_exif_tags(image), ("profile", image.info.get("icc_profile"))]
    extras.append(("dpi", [dpi for dpi in resolution if dpi not in _DEFAULT_DPI]))
    if image.mode in _CONVERTED_MODES:
        extras.append(("samples", image.tobytes()))
    if pixels.shape[2] == 4 and ((unseen := pixels[pixels[..., 3] == 0]) != unseen[:1]).any():
        extras.append(("transparent colors", unseen.tobytes()))
    return frozenset(hashlib.sha256(pickle.dumps(extra)).digest() for extra in extras if extra[1])


def _in_container(image: Any, content: bytes) -> Iterator[Extra]:
    """Yield the segments or chunks of a file that do not encode its pixels, and the data after its end."""
    if image.format == "JPEG":
        yield from (segment for segment in image.applist if not segment[1].startswith(_STORAGE_SEGMENTS))
        # The search for the end marker skips the segments, which may hold a thumbnail with its own.
        start = sum(4 + len(data) for _, data in image.applist) + 2
        end = len(content) - len(content[start:].partition(b"\xff\xd9")[2])
    elif image.format == "PNG":
        # Each chunk has a length, a name, its data and a checksum.
        end, name = 8, b""
        while name != b"IEND" and end < len(content):
            start = end + 8
            name = content[end + 4 : start]
            end = start + int.from_bytes(content[end : end + 4]) + 4
            if name not in _STORAGE_CHUNKS:
                yield name, content[start : end - 4]
    elif image.format == "WEBP":
        yield "xmp", image.info.get("xmp")
        end = 8 + int.from_bytes(content[4:8], "little")
    elif image.format == "BMP":
        end = int.from_bytes(content[2:6], "little")
    else:
        end = 0  # Nothing is known of what else this format may hold.
    yield "rest", content[end:].rstrip(b"\0")


def _tiff_tags(file: IO[bytes]) -> list[Extra]:
    """Return the descriptive tags of a TIFF file's first page, which include its EXIF data."""
    import tifffile  # It is slow to import, and most collections never need it.

    with tifffile.TiffFile(file, name="image.tif", _multifile=False) as tiff:
        return [(tag.code, [tag.value]) for tag in tiff.pages.first.tags if tag.code not in _STORAGE_TAGS]


def _exif_tags(image: Image.Image) -> list[Extra]:
    """Return each descriptive EXIF tag with its value, or the whole of EXIF data that cannot be read."""
    with suppress(Exception):  # Pillow raises many types on malformed tags.
        if exif := image.getexif():
            directories = [exif, *map(exif.get_ifd, _EXIF_DIRECTORIES)]
            ignored = _STORAGE_TAGS.union(_EXIF_DIRECTORIES)
            return [(tag, repr(tags[tag])) for tags in directories for tag in tags if tag not in ignored]
    return [("exif", image.info.get("exif"))]
