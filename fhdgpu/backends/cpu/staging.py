"""Taking pixels out of a buffer that is about to be refilled."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np


class Staging:
    def pinned(self, buffer: np.ndarray) -> AbstractContextManager[None]:
        return nullcontext()

    def take(self, part: np.ndarray) -> np.ndarray:
        return part.copy()
