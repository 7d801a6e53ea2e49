"""Choosing a file's decoder from its first bytes. Only these decoders see a file, whatever its name says."""

from typing import IO

from PIL import Image, WebPImagePlugin, features

from .errors import CAMERA_RAW, ImageError, MissingDecoderError
from .jpeg import JpegFile
from .pixels import check_header_size
from .png import PngFile

_HEADER_BYTES = 64
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}
#: Offsets and signatures of the RAW formats of Canon, Fujifilm, Olympus, Panasonic and Phase One.
#: Other cameras write TIFF files, which `tiff.py` recognizes.
_RAW_SIGNATURES = (
    (8, b"CR\x02\0"),
    (4, b"ftypcrx "),
    (0, b"FUJIFILM"),
    (0, b"IIRO"),
    (0, b"IIU\0"),
    (8, b"IIII"),
)


def open_by_content(stream: IO[bytes]) -> Image.Image:
    """Open the image in a seekable stream, and refuse it before decoding if it is too large.

    JPEG, PNG and WebP files are opened directly, which is quicker than Pillow's search through its plugins.
    """
    header = stream.read(_HEADER_BYTES)
    stream.seek(0)
    image: Image.Image
    if header.startswith(b"\xff\xd8\xff"):
        image = JpegFile(stream)
    elif header.startswith(b"\x89PNG\r\n\x1a\n"):
        image = PngFile(stream)
    elif header.startswith(b"RIFF") and header[8:12] == b"WEBP":
        image = WebPImagePlugin.WebPImageFile(stream)
        # The first chunk of a simple lossy WebP file has this name.
        image.info["is_lossy"] = header[12:16] == b"VP8 "
    else:
        image = _open_rarer_format(stream, header)
    check_header_size(*image.size)
    return image


def _open_rarer_format(stream: IO[bytes], header: bytes) -> Image.Image:
    """Open a file that is not JPEG, PNG or WebP, given its first bytes, or say why it cannot be read."""
    if not header:
        raise ImageError("the file is empty")
    if any(header.startswith(signature, offset) for offset, signature in _RAW_SIGNATURES):
        raise ImageError(CAMERA_RAW)
    if header.startswith(TIFF_SIGNATURES):
        from .tiff import read_tiff  # Importing tifffile is slow, and most collections never need it.

        return read_tiff(stream)
    # AVIF and HEIC files start with a box: its size, "ftyp", and then 4-byte brands that name the format.
    if header[4:8] == b"ftyp":
        box_size = int.from_bytes(header[:4])
        brands = {header[start : start + 4] for start in range(8, min(box_size, len(header)), 4)}
        if brands & {b"avif", b"avis"}:
            if not features.check("avif"):
                raise MissingDecoderError(
                    "AVIF images need a Pillow that is built with libavif, as PyPI's is"
                )
        elif brands & _HEIF_BRANDS:
            return _read_heif(stream)
    try:
        return Image.open(stream, formats=("BMP", "GIF", "PPM", "AVIF"))
    except Image.UnidentifiedImageError:
        raise ImageError("not a JPEG, PNG, WebP, TIFF, AVIF, HEIC, BMP, GIF or PNM image") from None


def _read_heif(stream: IO[bytes]) -> Image.Image:
    """Decode the primary image of a HEIC file, which libheif rotates upright."""
    try:
        import pi_heif
    except ImportError:
        raise MissingDecoderError("HEIC images need another package: pip install pi-heif") from None
    heif = pi_heif.open_heif(stream)
    check_header_size(*heif.size)
    pixels = heif.data
    image = Image.frombytes(heif.mode, heif.size, pixels, "raw", heif.mode, heif.stride)
    image = image.convert("RGBA") if image.mode == "RGBa" else image
    image.info["icc_profile"] = heif.info.get("icc_profile")
    image.format = "HEIF"
    return image
