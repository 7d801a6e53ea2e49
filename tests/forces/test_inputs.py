"""Masks as other libraries hand them over."""

import numpy as np

import fhdgpu
from tests import pictures

A = pictures.disk((30, 40), 15, 10, 7)
B = pictures.disk((30, 40), 10, 30, 6)


def test_the_masked_entries_of_a_masked_array_are_outside(device):
    a, b = (np.ma.array(np.ones(mask.shape), mask=~mask) for mask in (A, B))
    expected = fhdgpu.force_histogram(A, B)
    np.testing.assert_allclose(fhdgpu.force_histogram(a, b, device=device), expected)
    np.testing.assert_allclose(fhdgpu.relate(a, b, device=device).histogram, fhdgpu.relate(A, B).histogram)
    labels = np.ma.array(1 + B, mask=~(A | B))
    for objects, kind in ([a, b], "masks"), (np.ma.stack([a, b]), "masks"), (labels, "labels"):
        table = fhdgpu.pairwise_force_histograms(objects, kind=kind, device=device)
        np.testing.assert_allclose(table[0, 1], expected)


def test_memberships_that_rounding_left_above_one_are_clipped(device):
    found = fhdgpu.force_histogram(A * np.float32(1.0000002), B, device=device)
    np.testing.assert_allclose(found, fhdgpu.force_histogram(A, B), rtol=1e-9, atol=1e-9)


def test_floats_of_only_zero_and_one_are_crisp_at_any_size(device):
    expected = fhdgpu.force_histogram(A, B, force=2)
    for margin in 0, 40:
        a, b = (np.pad(mask, margin).astype(float) for mask in (A, B))
        np.testing.assert_allclose(fhdgpu.force_histogram(a, b, force=2, device=device), expected, rtol=1e-12)
