"""Force histograms and relations of volumes, against a plain oracle and closed forms."""

import numpy as np
import pytest

from fhdgpu import (
    VolumeRelation,
    pairwise_volume_force_histograms,
    pairwise_volume_relations,
    relate_volumes,
    sphere_directions,
    volume_force_histogram,
)
from fhdgpu.forces.soft import crops
from fhdgpu.runtime import to_host
from tests import soft_oracles
from tests.soft_oracles import ball

FORCES = [0, -2, 0.5, 1, 2, 3, 4, "hybrid"]
on_both = pytest.mark.parametrize("place", ["cpu", "cuda"])


@pytest.mark.parametrize("n", [1, 2, 7, 256, 1001])
def test_directions_are_unit_vectors(n):
    np.testing.assert_allclose(np.linalg.norm(sphere_directions(n), axis=1), np.ones(n))


@pytest.mark.parametrize("n", [255, 256])
def test_directions_cover_the_sphere_evenly(rng, n):
    directions, probes = sphere_directions(n), rng.normal(size=(5000, 3))
    probes /= np.linalg.norm(probes, axis=1, keepdims=True)
    assert np.degrees(np.arccos((probes @ directions.T).max(axis=1))).max() < 12
    np.testing.assert_allclose(directions.T @ directions / n, np.eye(3) / 3, atol=0.003)


@on_both
@pytest.mark.parametrize("shift", [(0, 0, 0), (2, 1, 1), (2, 3, 0), (2, 3, 4), (5, 1, 7)])
@pytest.mark.parametrize("is_soft", [False, True])
def test_every_force_follows_the_definition(rng, place, shift, is_soft):
    """The boxes overlap, share a face, an edge or a corner, or are apart."""
    a, b = rng.uniform(0.1, 1, (2, 2, 3, 4)) if is_soft else np.ones((2, 2, 3, 4), np.uint8)
    a, b = np.pad(a, [(side, 0) for side in shift]), np.pad(b, [(0, side) for side in shift])
    directions = np.vstack([sphere_directions(3), np.diag([2, -1, 1]), [[1, 1, 0], [9, 1, 5], [1, 2, 2]]])
    spacing = (2, 1, 0.8)
    expected = [soft_oracles.histogram(a, b, directions, force, spacing) for force in FORCES]
    found = volume_force_histogram(a, b, directions=directions, force=FORCES, spacing=spacing, device=place)
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 0.7, 0.9)])
def test_the_closed_forms_hold_with_any_spacing(spacing):
    solid = ball(np.ceil(np.divide(52, spacing)).astype(int), (25.3, 25.1, 24.8), 24, spacing)
    constant, growing = volume_force_histogram(solid, force=[0, -2], spacing=spacing)
    np.testing.assert_allclose(constant, np.pi * 24**4, rtol=0.005)
    assert 4 * np.pi * growing.mean() == pytest.approx((solid.sum() * np.prod(spacing)) ** 2, rel=1e-4)


@on_both
def test_volumes_broadcast_and_ignore_padding(rng, place):
    a, b = rng.random((2, 1, 3, 4, 5)), rng.random((3, 3, 4, 5)) > 0.5
    b[1] = False
    expected = [[soft_oracles.histogram(x[0], y, sphere_directions(4)) for y in b] for x in a]
    a, b = (np.pad(x, [(0, 0)] * (x.ndim - 3) + [(9, 2), (0, 5), (3, 0)]) for x in (a, b))
    found = volume_force_histogram(np.asfortranarray(a), b, directions=4, device=place)
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert volume_force_histogram(a[:0], b, device=place).shape == (0, 3, 256)


def test_cost_follows_the_objects_and_not_the_gap_or_a_stray_voxel(monkeypatch):
    a, b = np.zeros((2, 300, 300, 300), bool)
    a[:4, :4, :4], b[-4:, :4, :4], a[-1, -1, -1] = True, True, True
    monkeypatch.setattr(crops, "MAX_PAIR_POINTS", 2 * crops.FEW_POINTS)
    assert volume_force_histogram(a, b, directions=[[-1, 0, 0]]) == pytest.approx(256)


def test_a_huge_volume_is_refused_at_once():
    for side, words in (5000, "at most 2³¹ voxels"), (1200, "too large to correlate"):
        with pytest.raises(ValueError, match=words):
            volume_force_histogram(np.broadcast_to(True, (side,) * 3))


def organs():
    """Return a small label volume with the labels 1, 2 and 4."""
    labels = np.zeros((12, 30, 25), np.int16)
    labels[ball(labels.shape, (4, 8, 8), 4)] = 1
    labels[3:9, 13:20, 5:11] = 2
    labels[8:, 22:, 17:] = 4
    return labels


@on_both
@pytest.mark.parametrize("directions", [64, 33])
def test_all_pairs_of_a_label_volume_are_the_single_pairs(place, directions):
    labels = organs()
    masks = labels == np.arange(1, 5)[:, None, None, None]
    options = {"directions": directions, "force": [0, 2, "hybrid"], "spacing": (3, 1, 1)}
    expected = volume_force_histogram(masks[:, None], masks, **options)
    found = pairwise_volume_force_histograms(labels, with_self=True, **options, device=place)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    as_read_from_nifti = np.asfortranarray(labels * 1000.0)
    found = pairwise_volume_force_histograms(
        as_read_from_nifti, ids=[4000, 1000, 9000], **options, device=place
    )
    np.testing.assert_allclose(found[0, 1], expected[3, 0], rtol=1e-9, atol=1e-12)
    assert not found[2].any()
    assert not found[0, 0].any()
    assert pairwise_volume_force_histograms(labels * 0, device=place).shape == (0, 0, 256)


def mean_of_pairs(a, b, spacing):
    """Return the mean unit vector between voxel centers at r = 0, which is near that between filled voxels."""
    offsets = (np.argwhere(a)[:, None] - np.argwhere(b)).reshape(-1, 3) * spacing
    distances = np.linalg.norm(offsets, axis=1, keepdims=True)
    return (offsets / distances**3).sum(axis=0) / (distances**-2).sum()


@on_both
def test_a_relation_is_the_mean_over_pairs_of_voxels(place):
    labels, spacing = organs(), (2, 1, 1)
    table = pairwise_volume_relations(labels, spacing=spacing, device=place)
    for i, j in (0, 1), (3, 0), (1, 3):
        a, b = labels == i + 1, labels == j + 1
        for relation in table[i, j], relate_volumes(a * 0.3, b, spacing=spacing, device=place):
            expected = mean_of_pairs(a, b, spacing)
            np.testing.assert_allclose(relation.direction * relation.strength, expected, atol=0.02)
    assert table.direction.shape == (4, 4, 3)
    assert not table.degree([1, 1, 1])[2].any()
    assert not table[..., 2].direction.any()


def test_single_voxels_that_no_bin_sees_have_their_direction():
    a, b = np.zeros((2, 40, 200, 150), bool)
    a[0, 190, 7], b[39, 3, 140] = True, True
    assert not volume_force_histogram(a, b, directions=sphere_directions(256)).any()
    relation = relate_volumes(a, b)
    offset = np.array([-39, 187, -133])
    np.testing.assert_allclose(relation.direction, offset / np.linalg.norm(offset), atol=1e-3)
    assert relation.degree(offset) == pytest.approx(1, abs=1e-3)
    assert relation.degree(-offset) == 0
    assert relation.degree([187, 39, 0]) == pytest.approx(0, abs=1e-3)
    assert 4 * np.pi * relation.histogram.mean() == pytest.approx(1 / (offset @ offset), rel=0.02)


@pytest.mark.parametrize("n", [255, 256])
def test_a_pair_between_all_directions_keeps_its_force(n):
    labels = np.zeros((40, 200, 150), np.uint8)
    labels[0, 190, 7], labels[39, 3, 140] = 1, 2
    offset = np.array([-39 * 2, 187, -133])
    table = pairwise_volume_force_histograms(labels, directions=n, spacing=(2, 1, 1))
    soft = volume_force_histogram((labels == 1) / 2, labels == 2, directions=n, spacing=(2, 1, 1))
    for histogram, vector in (table[0, 1], offset), (table[1, 0], -offset), (2 * soft, offset):
        assert 4 * np.pi * histogram.mean() == pytest.approx(4 / (offset @ offset))
        mean = histogram @ sphere_directions(n) / histogram.sum()
        np.testing.assert_allclose(mean, vector / np.linalg.norm(vector), atol=0.05)


def test_small_parts_on_both_sides_are_weighed_alike():
    a, b = np.zeros((2, 60, 50, 70), bool)
    a[:2, :2, :2], a[-2:, -2:, -2:], b[29:31, 24:26, 34:36] = True, True, True
    a[:2, -2:, :2] = True
    relation = relate_volumes(a, b)
    np.testing.assert_allclose(relation.direction * relation.strength, mean_of_pairs(a, b, 1), atol=0.03)


@pytest.mark.parametrize("force", [0, "hybrid"])
def test_the_relation_of_soft_volumes_agrees_with_their_histogram(rng, force):
    a, b = rng.random((2, 16, 16, 16)) ** 4
    a[:6] /= 20
    b[:, :5] = 0
    exact = VolumeRelation(volume_force_histogram(a, b, force=force))
    found = relate_volumes(a, b, force=force)
    np.testing.assert_allclose(found.direction * found.strength, exact.direction * exact.strength, atol=0.01)
    assert np.abs(found.histogram - exact.histogram).sum() < 0.1 * exact.histogram.sum()


def test_specks_on_both_sides_keep_their_force():
    a, b = np.zeros((2, 41, 201, 151), bool)
    a[0, 190, 7], a[40, 10, 143], b[20, 100, 75] = True, True, True
    expected = 2 / (20**2 + 90**2 + 68**2)
    assert 4 * np.pi * volume_force_histogram(a, b).mean() == pytest.approx(expected)


def test_a_shell_has_no_direction_from_its_core():
    core = ball((21, 21, 21), 10, 4)
    relation = relate_volumes(ball((21, 21, 21), 10, 10) & ~core, core, force="hybrid")
    assert (relation.strength, relation.direction.any()) == (pytest.approx(0, abs=1e-9), False)
    assert relation.degree([0, 1, 0]) < 0.05


def test_device_arrays_come_back_on_the_device(cupy):
    labels = cupy.asarray(organs())
    for call in (
        lambda x: volume_force_histogram(x == 1, (x == 2) * 0.5),
        lambda x: relate_volumes(x == 1, x == 2).direction,
        pairwise_volume_force_histograms,
        lambda x: pairwise_volume_relations(x).strength,
    ):
        found = call(labels)
        assert isinstance(found, cupy.ndarray)
        np.testing.assert_allclose(to_host(found), call(organs()), rtol=1e-9)


CUBE = np.ones((3, 3, 3))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: volume_force_histogram(CUBE[0]), r"\(D, H, W\)"),
        (lambda: volume_force_histogram(CUBE, CUBE[1:]), "one depth"),
        (lambda: volume_force_histogram(CUBE, CUBE * 2), r"b holds floats"),
        (lambda: volume_force_histogram(CUBE * np.nan), "a holds NaN"),
        (lambda: volume_force_histogram(CUBE, directions=0), "number of directions"),
        (lambda: volume_force_histogram(CUBE, directions=2.5), "number of directions"),
        (lambda: volume_force_histogram(CUBE, directions=[[0, 0, 0]]), "zero"),
        (lambda: volume_force_histogram(CUBE, directions=[[1, 0]]), "three components"),
        (lambda: volume_force_histogram(CUBE, directions=[1, 0, 0]), r"\(n, 3\)"),
        (lambda: volume_force_histogram(CUBE, spacing=(1, 1)), "3 of them"),
        (lambda: relate_volumes(CUBE, CUBE, force=1), "hybrid"),
        (lambda: relate_volumes(CUBE, CUBE, force=[0]), "one force"),
        (lambda: pairwise_volume_relations(CUBE / 2), "be a segmentation"),
        (lambda: pairwise_volume_relations(-CUBE), "be a segmentation"),
        (lambda: pairwise_volume_relations(CUBE * np.nan), "be a segmentation"),
        (lambda: pairwise_volume_relations(CUBE * 2035), "ids="),
        (lambda: pairwise_volume_relations(CUBE, ids=[0]), "ids must"),
        (lambda: pairwise_volume_relations(CUBE[0]), "one"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_relation_can_be_read_from_a_histogram():
    histograms = np.zeros((2, 256))
    histograms[0, 7] = 3
    relation = VolumeRelation(histograms)
    np.testing.assert_allclose(relation.direction, [sphere_directions(256)[7], [0, 0, 0]])
    np.testing.assert_allclose(relation.histogram, histograms)
    assert relation[0].strength == pytest.approx(1)
    for wrong in histograms[:, :180], -histograms:
        with pytest.raises(ValueError, match="256 finite bins"):
            VolumeRelation(wrong)
