"""The columns that force histograms become, against their definition."""

import numpy as np
import pytest

from fhdgpu.descriptors.ops.histogram_columns import Normalization, histogram_columns
from fhdgpu.runtime import to_host


@pytest.mark.parametrize("normalization", Normalization)
def test_columns_are_normalized_weighted_and_ordered_by_part(backend, rng, normalization):
    histograms = rng.integers(1, 999, (2, 3, 3, 40))  # channels, images, histograms, directions
    scales = rng.uniform(1, 2, 40)
    weights = rng.random((2, 2))
    tail = rng.random((3, 5), np.float32)
    forces = histograms * scales
    sums = forces.sum(axis=3, keepdims=True)
    expected = {
        Normalization.TOTAL: forces / sums.sum(axis=2, keepdims=True),
        Normalization.SUM: forces / sums,
        Normalization.BALANCED: forces / np.sqrt(sums) / np.sqrt(sums).sum(axis=2, keepdims=True),
        Normalization.MINMAX: (forces - forces.min(axis=3, keepdims=True))
        / np.ptp(forces, axis=3, keepdims=True),
    }[normalization]
    shapes = [expected[channel, :, :2].reshape(3, -1) * weights[channel, 0] for channel in range(2)]
    pairs = [expected[channel, :, 2] * weights[channel, 1] for channel in range(2)]
    given = backend.to_device(histograms.reshape(6, 3, 40))
    found = histogram_columns(backend, given, scales, normalization, weights, 2, backend.to_device(tail))
    np.testing.assert_allclose(to_host(found), np.hstack([*shapes, *pairs, tail]), rtol=1e-5)
