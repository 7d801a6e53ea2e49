"""WebP files, which Pillow decodes without letting other threads run."""

from typing import IO

import imagecodecs
import numpy as np
from PIL import WebPImagePlugin

_LOSSY_CHUNK = b"VP8 "
_LOSSLESS_CHUNK = b"VP8L"


class WebPFile(WebPImagePlugin.WebPImageFile):
    """A WebP file whose header Pillow reads. `header` holds at least its first 16 bytes.

    `is_simple` tells whether it starts with its pixels, and so has no color profile, orientation or animation.
    """

    def __init__(self, stream: IO[bytes], header: bytes) -> None:
        super().__init__(stream)
        first_chunk = header[12:16]
        self.info["is_lossy"] = first_chunk == _LOSSY_CHUNK
        self.is_simple = first_chunk in (_LOSSY_CHUNK, _LOSSLESS_CHUNK)
        self._stream = stream

    def decode_simple(self) -> np.ndarray:
        """Return a simple file's (H, W, 3 or 4) uint8 pixels. imagecodecs releases the GIL, and copies nothing."""
        self._stream.seek(0)
        return imagecodecs.webp_decode(self._stream.read(), hasalpha=self.mode == "RGBA")
