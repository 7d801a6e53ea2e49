"""Enlacement and interlacement, against their definition and closed forms."""

import numpy as np
import pytest

from fhdgpu import enlacement, interlacement
from tests import oracles
from tests.pictures import blobs, disk


def by_definition(a, b, n):
    """Return the enlacement in `n` directions, by counting `b` before and after each pixel of `a` on its line."""
    rows, columns = np.nonzero(a + b)
    a, b = (1.0 * mask[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1] for mask in (a, b))
    histogram = []
    for k in range(n):
        line, step, stride = oracles.digital_lines(a.shape, k, 2 * n)
        total = 0
        for number in np.unique(line):
            in_a, in_b = (mask[line == number][step[line == number].argsort()] for mask in (a, b))
            total += in_a @ ((in_b.cumsum() - in_b) * (in_b.sum() - in_b.cumsum()))
        histogram.append(total / (stride**2 * a.sum() * b.sum()))
    return np.array(histogram)


@pytest.mark.parametrize("is_soft", [False, True])
@pytest.mark.parametrize("n", [1, 7, 12])
def test_enlacement_follows_its_definition(device, rng, n, is_soft):
    a, b = np.zeros((2, 19, 23))
    a[3:, 2:15], b[:15, 5:] = blobs(rng, (16, 13)), rng.random((15, 18)) > 0.5
    if is_soft:
        a *= rng.random(a.shape)
    found = enlacement([a, b, 0 * a], [b, a, b], n_directions=n, device=device)
    np.testing.assert_allclose(
        found, [by_definition(a, b, n), by_definition(b, a, n), np.zeros(n)], rtol=1e-10
    )


@pytest.mark.parametrize("corner", [(70, 75), (0, 0), (135, 3), (2, 130)])
def test_a_small_argument_anywhere_follows_the_definition(rng, corner):
    """The referent reaches beyond the argument on some sides, and the argument beyond the referent on others."""
    top, left = corner
    a, b = np.zeros((2, 150, 150), bool)
    a[top : top + 12, left : left + 17] = rng.random((12, 17)) > 0.3
    b[5:140, 8:142] = rng.random((135, 134)) > 0.5
    expected = by_definition(a, b, 12)
    assert expected.any()
    np.testing.assert_allclose(enlacement(a, b, n_directions=12), expected)


def test_masks_wider_than_a_strip_follow_the_definition(rng):
    a, b = np.zeros((2, 150, 140), bool)
    a[3:, 2:130], b[:127, 12:] = blobs(rng, (147, 128)), rng.random((127, 128)) > 0.5
    np.testing.assert_allclose(
        enlacement([a, b], [b, a], n_directions=12), [by_definition(a, b, 12), by_definition(b, a, 12)]
    )


def test_a_long_line_does_not_overflow():
    a = np.repeat([[False, True, False]], 3000, axis=1)
    assert enlacement(a, ~a, n_directions=1) == pytest.approx(3000**3 / (3000 * 6000))


def test_a_point_in_a_ring_is_enlaced_equally_from_all_sides():
    shape = (201, 201)
    ring = disk(shape, 100, 100, 100) & ~disk(shape, 100, 100, 60)
    np.testing.assert_allclose(enlacement(disk(shape, 100, 100, 4), ring), 40**2 / ring.sum(), rtol=0.04)
    assert not enlacement(ring, disk(shape, 100, 100, 4)).any()


def test_interlacement_is_the_harmonic_mean_of_both_enlacements(device, rng):
    a = rng.random((9, 11)) > 0.5
    first, second = by_definition(a, ~a, 4), by_definition(~a, a, 4)
    np.testing.assert_allclose(
        interlacement(a, ~a, n_directions=4, device=device), 2 / (1 / first + 1 / second)
    )
    assert not interlacement(a, 0 * a).any()
