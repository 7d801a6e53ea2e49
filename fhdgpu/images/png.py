"""PNG files whose pixels are whole, although Pillow alone would refuse them for their metadata."""

import contextlib
import zlib
from typing import Any

from PIL import PngImagePlugin

_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_MAX_PROFILE_BYTES = 1 << 25  # Profiles with lookup tables reach a few megabytes.


class _Chunks(PngImagePlugin.PngStream):
    """Pillow's chunk reader, which here passes over text that is too large or damaged."""

    _skips_text = False

    def call(self, cid: bytes, pos: int, length: int) -> bytes:
        """Read the chunk of type `cid` whose data starts at `pos`, and skip it if it is text that Pillow refuses."""
        if cid not in _TEXT_CHUNKS:
            return super().call(cid, pos, length)
        if not self._skips_text:
            try:
                return super().call(cid, pos, length)
            except (ValueError, SyntaxError):
                self._skips_text = True  # Pillow's limits on memory have to hold for the rest too.
        self._file.seek(pos + length)
        return b""

    def crc(self, cid: bytes, data: bytes) -> None:
        """Check a chunk's checksum, unless it holds text."""
        if cid in _TEXT_CHUNKS:
            # Skip the checksum's 4 bytes.
            self._file.read(4)
        else:
            super().crc(cid, data)

    def chunk_iCCP(self, pos: int, length: int) -> bytes:
        """Read a color profile of any real size. It follows a name, a zero and a byte for the method."""
        data = self._file.read(length)
        with contextlib.suppress(zlib.error):
            compressed = data.partition(b"\0")[2][1:]
            self.im_info["icc_profile"] = zlib.decompressobj().decompress(compressed, _MAX_PROFILE_BYTES)
        return data

    @property
    def _file(self) -> Any:
        """The file that is being read, which Pillow's annotations allow to be None."""
        return self.fp


class PngFile(PngImagePlugin.PngImageFile):
    """A PNG file that is read with `_Chunks`.

    Pillow's limits on metadata are global, and belong to the program that uses this library. It has no
    argument for the chunk reader either, so the reader is exchanged when Pillow assigns it.
    """

    @property
    def png(self) -> Any:
        """The chunk reader. Assigning Pillow's own replaces it by a `_Chunks` on the same file."""
        return self._chunks

    @png.setter
    def png(self, chunks: Any) -> None:
        self._chunks = None if chunks is None else _Chunks(chunks.fp)
