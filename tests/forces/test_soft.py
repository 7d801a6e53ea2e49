"""Soft masks and unequal spacing, on NumPy and CuPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fhdgpu import force_histogram, pairwise_force_histograms
from fhdgpu.forces.soft import crops, rays
from tests import soft_oracles
from tests.pictures import blobs
from tests.soft_oracles import ball, circle

FORCES = [0, -1, 0.5, 1, 1.5, 2, 2.5, 3, "hybrid"]
KINDS = ["overlapping", "barely overlapping", "touching", "corners", "apart", "one row", "one pixel"]


def pair_of(kind, rng):
    """Return two small soft masks that lie as one of `KINDS` says."""
    a, b = rng.uniform(0.1, 1, (2, 9, 13))
    columns, rows = np.arange(13), np.arange(9)[:, None]
    return {
        "overlapping": (a, b),
        "barely overlapping": (a * np.where(columns < 6, 1, 1e-3), b * (columns > 5)),
        "touching": (a * (columns < 6), b * (columns > 5)),
        "corners": (a * (columns < 6) * (rows < 4), (columns > 5) & (rows > 3)),
        "apart": (np.pad(a, ((0, 7), (30, 0))), np.pad(b, ((7, 0), (0, 30)))),
        "one row": (a[:1], b[:1] * (columns == 4)),
        "one pixel": (a[:1, :1], b[:1, :1]),
    }[kind]


def by_definition(a, b, n, forces, spacing=None):
    """Return the oracle's histogram in `n` directions for each force."""
    return [soft_oracles.histogram(a, b, circle(n), force, spacing) for force in forces]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "spacing"), [(8, None), (14, (2.5, 0.7))])
def test_every_force_follows_the_definition(rng, kind, n, spacing):
    a, b = pair_of(kind, rng)
    expected = by_definition(a, b, n, FORCES, spacing)
    for device in "cpu", "cuda":
        found = force_histogram(a, b, n_directions=n, force=FORCES, spacing=spacing, device=device)
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-12)


@given(
    st.tuples(st.just(2), st.integers(1, 6), st.integers(1, 20)).flatmap(
        lambda shape: arrays(float, shape, elements=st.sampled_from([0, 0.25, 0.5]))
    ),
    st.integers(1, 6),
)
def test_any_soft_masks_follow_the_definition(masks, half):
    found = force_histogram(*masks, n_directions=2 * half, force=[0, "hybrid"])
    expected = np.array(by_definition(*masks, 2 * half, [0, "hybrid"]))
    assert found.any() == masks.any(axis=(1, 2)).all()
    if expected.max() > 1e-12:  # Otherwise the pair lies between all bins, and acts as two points.
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("force", [-32, -7, 7, 32])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_steep_forces_do_not_amplify_rounding(rng, force, dtype):
    """The referent is a frame around the argument, so the offsets with the largest weights are empty."""
    a, b = np.zeros((2, 40, 40), dtype)
    a[18:22, 17:21] = rng.uniform(0.2, 1, (4, 4))
    b[0] = b[-1] = b[:, 0] = b[:, -1] = 0.5
    found = force_histogram(a, b, n_directions=6, force=[force])
    np.testing.assert_allclose(found, by_definition(a, b, 6, [force]), rtol=1e-4)


def test_float32_is_not_trusted_where_a_faint_neighbor_decides():
    a, b = np.zeros((2, 30, 200), np.float32)
    a[:, :30], a[:, 160:168], b[:, 170:] = 0.9, 1e-7, 0.9
    found = force_histogram(a, b, n_directions=2, force=[6])
    np.testing.assert_allclose(found, by_definition(a, b, 2, [6]), rtol=1e-4)


@pytest.mark.parametrize("spacing", [(1, 1), (0.3, 0.3), (2, 0.5), (0.5, 3)])
def test_the_closed_forms_hold_with_any_spacing(spacing):
    shape = np.ceil(np.divide((130, 260), spacing)).astype(int)
    a, b = ball(shape, (64, 64), 60, spacing) * 0.5, ball(shape, (70, 200), 45, spacing)
    np.testing.assert_allclose(force_histogram(a, spacing=spacing), 0.25 * 8 * 60**3 / 3, rtol=0.015)
    areas = a.sum() * b.sum() * np.prod(spacing) ** 2
    assert force_histogram(a, b, force=-1, spacing=spacing).mean() * 2 * np.pi == pytest.approx(
        areas, rel=1e-3
    )


@pytest.mark.parametrize("force", [0, 2, "hybrid"])
def test_a_tall_pixel_is_as_good_as_the_square_ones_that_fill_it(rng, force):
    a, b = np.zeros((2, 12, 60), bool)
    a[:3, :15], b[7:, 44:] = rng.random((3, 15)) > 0.3, rng.random((5, 16)) > 0.3
    square = force_histogram(a.repeat(7, axis=0) / 2, b.repeat(7, axis=0), force=force) * 2
    np.testing.assert_allclose(
        force_histogram(a, b, force=force, spacing=(7, 1)), square, rtol=1e-9, atol=1e-12
    )


@pytest.mark.parametrize("unit", [1e-9, 0.5, 1e7])
@pytest.mark.parametrize("scale", [True, np.float32(0.5)])
def test_a_change_of_unit_scales_the_force_r_by_its_power_three_less_r(rng, unit, scale):
    a, b = (mask > 0 for mask in pair_of("apart", rng))
    forces, powers = [-2, 0, 4, "hybrid"], np.array([[5], [3], [-1], [1]])
    found = force_histogram(a * scale, b, force=forces, spacing=unit) / unit**powers
    np.testing.assert_allclose(found, force_histogram(a * scale, b, force=forces), rtol=1e-3, atol=1e-7)


def test_large_crisp_masks_agree_with_their_soft_copies(rng):
    a, b = ball((200, 260), (60, 70), 45), ball((200, 260), (130, 190), 55)
    crisp = force_histogram(a, b, force=[0, 2, "hybrid"])
    soft = force_histogram(a / 2, b, force=[0, 2]) * 2
    assert (np.abs(soft - crisp[:2]).sum(axis=1) < 0.006 * crisp[:2].sum(axis=1)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_faint_distant_pixel_and_padding_change_nothing(rng, dtype):
    a, b = (blobs(rng, (20, 31)) * rng.random((20, 31)).astype(dtype) for _ in "ab")
    forces = [0, 0.5, "hybrid"]
    expected = force_histogram(a, b, force=forces)
    a, b = (np.pad(mask, ((3, 40), (71, 0))) for mask in (a, b))
    np.testing.assert_array_equal(force_histogram(a, b, force=forces), expected)
    a[-1, 0] = 1e-12
    error = np.abs(force_histogram(a, b, force=forces) - expected)
    assert (error.max(axis=1) < 1e4 * np.finfo(dtype).eps * expected.max(axis=1) + 1e-9).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_gives_neither_force_nor_infinity(rng, dtype):
    """Stripes two pixels apart never meet along their own direction."""
    a, b = np.zeros((2, 90, 101), dtype)
    a[::4], b[2::4] = rng.random(a[::4].shape), rng.random(b[2::4].shape)
    found = force_histogram(a, b, n_directions=4, force=[0, 1, 3, "hybrid"])
    assert np.isfinite(found).all()
    assert (found[:, ::2] == 0).all()
    assert (found[:, 1::2] > 0).all()
    a[2, 0] = 1e-30
    assert np.isinf(force_histogram(a, b, force=1)).all()


def test_a_pair_does_not_depend_on_its_batch(device, rng):
    """Crisp, empty, dense and small masks are each computed in another way when alone."""
    a, b = np.zeros((5, 1, 30, 41)), np.zeros((3, 30, 41), np.float32)
    a[0, 0], a[1, 0], a[2, 0, 3:6, 30:] = blobs(rng, (30, 41)), rng.random((30, 41)), 0.5
    a[4, 0, 20:, :4] = 1
    b[0], b[1, 25:, 35:] = blobs(rng, (30, 41)), 0.25
    options = {"n_directions": 6, "force": [0, 2, "hybrid"]}
    expected = [[force_histogram(x[0], y.astype(float), **options) for y in b] for x in a]
    np.testing.assert_allclose(
        force_histogram(a, b, **options, device=device), expected, rtol=1e-6, atol=1e-9
    )
    np.testing.assert_allclose(force_histogram(a[1:3], b, **options, device=device), expected[1:3], rtol=1e-6)
    assert force_histogram(a[:0], b, device=device).shape == (0, 3, 180)


@pytest.mark.parametrize("gap", [0, 3000])
def test_all_pairs_are_the_single_pairs(device, rng, gap):
    masks = np.zeros((4, 200, 30 + gap))
    masks[0, :10, :12], masks[1, 5:14, -20:], masks[3, 190:, 2:9] = rng.random((10, 12)), 0.5, 1
    options = {"n_directions": 12, "force": [0, "hybrid"], "spacing": (0.5, 2)}
    found = pairwise_force_histograms(masks, with_self=True, **options, device=device)
    np.testing.assert_allclose(
        found, force_histogram(masks[:, None], masks, **options), rtol=1e-9, atol=1e-12
    )
    assert found[0, 1].any()


def test_the_subpairs_of_a_split_pair_add_up_to_the_whole(rng, monkeypatch):
    a, b = pair_of("touching", rng)
    expected = force_histogram(a, b, force=FORCES)
    monkeypatch.setattr(crops, "MAX_POINTS", 40)
    monkeypatch.setattr(crops, "FEW_POINTS", 10)
    monkeypatch.setattr("fhdgpu.forces.soft.pairs.FEW_POINTS", 10)
    monkeypatch.setattr(rays, "_TABLE_ENTRIES", 30_000)
    np.testing.assert_allclose(force_histogram(a, b, force=FORCES), expected, rtol=1e-9, atol=1e-12)


def test_values_within_rounding_of_the_range_are_clipped(rng):
    a, b = pair_of("apart", rng)
    np.testing.assert_allclose(
        force_histogram(np.where(a > 0, a, -1e-4), b), force_histogram(a, b), rtol=1e-12
    )


@pytest.mark.parametrize(
    "spacing", [0, -1, (1, 2, 3), (1, np.nan), (1, np.inf), "mm", (1, None), (1, 1e-12), []]
)
def test_a_bad_spacing_is_named(spacing):
    with pytest.raises(ValueError, match="spacing"):
        force_histogram(np.ones((3, 3)), spacing=spacing)


@pytest.mark.parametrize("value", [True, 0.5])
def test_a_result_that_float64_cannot_hold_is_refused(value):
    with pytest.raises(ValueError, match="range of float64"):
        force_histogram(np.full((3, 3), value), force=-32, spacing=1e30)


def test_small_distant_soft_masks_keep_their_force():
    a, b = np.zeros((2, 30, 400))
    a[0, 0], b[7, 399] = 1, 1
    crisp = force_histogram(a, b, force=[0, 2])
    np.testing.assert_allclose(force_histogram(a / 2, b, force=[0, 2]), crisp / 2, rtol=1e-3)
    torch = pytest.importorskip("torch")
    masks = torch.tensor(np.stack([a / 2, a * 0]), requires_grad=True)
    found = force_histogram(masks, b, force=[0, 2])
    np.testing.assert_allclose(found.detach(), [crisp / 2, crisp * 0], rtol=1e-3)
    assert torch.autograd.grad(found.sum(), masks)[0].isfinite().all()
