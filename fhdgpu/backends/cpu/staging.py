"""Taking pixels out of a buffer that is about to be refilled."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np


class Staging:
    """The CPU's way to take pixels out of a decoding process's shared buffer: a plain copy."""

    def pinned(self, buffer: np.ndarray) -> AbstractContextManager[None]:
        """Return a context that does nothing, since only a GPU needs page-locked memory."""
        return nullcontext()

    def take(self, part: np.ndarray) -> np.ndarray:
        """Return a copy of part of the buffer, which may then be refilled."""
        return part.copy()
