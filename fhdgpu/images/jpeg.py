"""JPEG files whose pixels are whole, although Pillow alone would refuse them."""

import io
import re
from typing import IO

from PIL import Image, JpegImagePlugin

_END_MARKER = b"\xff\xd9"
#: A scan's header: its number of components, two bytes for each, then the coefficients and bits that it holds.
_SCAN_HEADER = re.compile(rb"\xff\xda\0[\x08\x0a\x0c\x0e]([\x01-\x04])(.{5,11})", re.DOTALL)
_LAST_COEFFICIENT = 63
#: Two different runs of arbitrary data, neither of which holds a marker.
_FILLERS = (bytes(range(255)), bytes(reversed(range(255))))


class JpegFile(JpegImagePlugin.JpegImageFile):
    """A JPEG file that may lack its end marker, or have an unreadable resolution in its EXIF data."""

    def __init__(self, stream: IO[bytes], may_lack_end: bool = True) -> None:
        self._has_ended = not may_lack_end
        self._is_open = False
        super().__init__(stream)
        self._is_open = True

    def getexif(self) -> Image.Exif:
        """Return the EXIF data, but none while Pillow opens the file. It asks then only for the resolution."""
        return super().getexif() if self._is_open else Image.Exif()

    def load_read(self, read_bytes: int) -> bytes:
        """Return more data for the decoder, and at the end of a whole image the marker that it waits for."""
        data = super().load_read(read_bytes)
        if data or self._has_ended or self.fp is None:
            return data
        self._has_ended = True
        self.fp.seek(0)
        return _END_MARKER if _lacks_only_end_marker(self.fp.read()) else b""


def _lacks_only_end_marker(content: bytes) -> bool:
    """Return whether all of the image's data is there.

    Given an end marker, libjpeg fills in whatever is missing. So the test is that the decoder never uses
    what follows the data: the pixels must be the same whatever is appended.
    """
    content = content.removesuffix(b"\xff")  # Half of the marker may be there.
    stream = io.BytesIO(content)
    header = JpegFile(stream)
    is_progressive = "progressive" in header.info
    if is_progressive and _count_finished_components(content[stream.tell() :]) < header.layers:
        return False
    # A progressive file gives no pixels before its end marker. A baseline file must manage without one.
    ending = _END_MARKER if is_progressive else b""
    try:
        expected = _decode(content + _END_MARKER)
        return all(_decode(content + filler + ending) == expected for filler in _FILLERS)
    except OSError:
        return False


def _count_finished_components(scans: bytes) -> int:
    """Count the color components for which a progressive scan holds the last bit of the last coefficient."""
    finished = set()
    for match in _SCAN_HEADER.finditer(scans):
        # Only a scan of one component holds coefficients beyond the first. The low four bits of its header's last
        # byte give the lowest bit position that it holds, so 0 means full precision.
        if match[1] == b"\x01":
            component, _tables, _first, last, bit_positions = match[2][:5]
            if last == _LAST_COEFFICIENT and not bit_positions & 0x0F:
                finished.add(component)
    return len(finished)


def _decode(content: bytes) -> bytes:
    """Return the pixels of a JPEG file exactly as it is, without supplying an end marker."""
    return JpegFile(io.BytesIO(content), may_lack_end=False).tobytes()
