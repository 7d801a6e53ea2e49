"""Run-length encoding of masks in the format of the COCO data set."""

from typing import Any

import numpy as np


def run_lengths(mask: np.ndarray) -> dict[str, Any]:
    """Return an (H, W) bool mask in COCO's uncompressed run-length form, with the keys `size` and `counts`.

    Runs go down the columns. They alternate between outside and inside, starting with outside.
    """
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return {"size": list(mask.shape), "counts": np.diff(changes, prepend=0, append=mask.size).tolist()}
