"""Stores hold vectors from earlier releases, so the same settings and revision must keep giving the same numbers.

If this fails on purpose, raise the descriptor's `revision` and add its fingerprint.
"""

import numpy as np
import pytest

from fhdgpu.descriptors import METHODS, from_settings

PALETTE = [[90, -10, 40], [75, -45, 30], [60, 50, -30], [50, 55, 35], [35, 20, -45]]

FINGERPRINTS = {
    ("composite", 1): -0.198982819,
    ("quantiles", 1): -0.0620906109,
    ("segments", 1): -8.63908665e-05,
    ("levels", 1): 0.000262412345,
    ("palette", 1): 0.00214776186,
    ("gfd", 1): 0.911430384,
    ("colors", 1): -0.0753821692,
    ("compass", 1): 395.616633,
}


def patterned_ellipse():
    """Return an ellipse with stripes and gradients of many colors, on a dark background."""
    y, x = np.indices((90, 120))
    pixels = np.dstack([(x * 5 + y) % 200, (y // 15 * 70) % 256, (x // 20 * y) % 180]) + 50
    inside = np.hypot((x - 58) / 50, (y - 47) / 36) < 1
    return np.where(inside[..., None], pixels.clip(0, 255), 12).astype(np.uint8)


def fingerprint(descriptor):
    """Return one number that depends on every column of the ellipse's vector."""
    vector = descriptor.transform([patterned_ellipse()])[0]
    return float(vector @ np.cos(np.arange(len(vector)) ** 2))


@pytest.mark.parametrize("method", METHODS)
def test_a_revision_keeps_its_numbers(method):
    # A store keeps a palette's colors, so they are given here too, and not fitted.
    colors = {"n_layers": len(PALETTE), "colors": PALETTE} if method == "palette" else {}
    descriptor = from_settings({"method": method, **colors})
    assert fingerprint(descriptor) == pytest.approx(FINGERPRINTS[method, descriptor.revision], rel=1e-5)
