"""The features of a homogeneous kernel map."""

import numpy as np

from . import FeatureMap

#: The values that are mapped at once, so that NumPy's intermediate arrays stay in the cache.
_BATCH_VALUES = 1 << 15


def chi2_features(rows: np.ndarray, feature_map: FeatureMap) -> np.ndarray:
    """Return the (rows, features of a value, width) features of a matrix, in its float type."""
    features = np.empty((len(rows), feature_map.size, rows.shape[1]), rows.dtype)
    batch_size = max(_BATCH_VALUES // max(rows.shape[1], 1), 1)
    for first in range(0, len(rows), batch_size):
        values = rows[first : first + batch_size]
        out = features[first : first + batch_size]
        roots = np.sqrt(values)
        # The features of 0 are 0 at any phase, so its logarithm may be any finite number.
        logarithms = np.log(values + (values == 0))
        for number, (frequency, gain) in enumerate(
            zip(feature_map.frequencies, feature_map.gains, strict=True)
        ):
            phases = frequency * logarithms
            amplitudes = gain**0.5 * roots
            np.multiply(np.cos(phases), amplitudes, out=out[:, 2 * number])
            np.multiply(np.sin(phases), amplitudes, out=out[:, 2 * number + 1])
    return features
