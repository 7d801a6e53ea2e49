"""Stores hold vectors from earlier releases, so the same settings and revision must keep giving the same numbers.

If this fails on purpose, raise the descriptor's `revision` and add its fingerprint.
"""

import numpy as np
import pytest

from fhdgpu.descriptors import from_settings

FINGERPRINTS = {
    ("composite", 1): -0.198982819,
    ("quantiles", 1): -0.0620906109,
    ("segments", 1): -8.63908665e-05,
    ("levels", 1): 0.000262412345,
    ("gfd", 1): 0.911430384,
    ("colors", 1): -0.0753821692,
    ("compass", 1): 395.616633,
}


def picture():
    y, x = np.indices((90, 120))
    pixels = np.dstack([(x * 5 + y) % 200, (y // 15 * 70) % 256, (x // 20 * y) % 180]) + 50
    return np.where((np.hypot((x - 58) / 50, (y - 47) / 36) < 1)[..., None], pixels.clip(0, 255), 12).astype(
        np.uint8
    )


def fingerprint(descriptor):
    vector = descriptor.transform([picture()])[0]
    return float(vector @ np.cos(np.arange(len(vector)) ** 2))


@pytest.mark.parametrize("method", sorted({method for method, _ in FINGERPRINTS}))
def test_a_revision_keeps_its_numbers(method):
    descriptor = from_settings({"method": method})
    assert fingerprint(descriptor) == pytest.approx(FINGERPRINTS[method, descriptor.revision], rel=1e-5)
