"""Force histograms of two crisp masks, against their definition and closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fhdgpu import force_histogram
from fhdgpu.forces import forces_of, lines_of
from tests import oracles
from tests.pictures import blobs, disk

FORCES = [0, -1, 0.5, 1, 1.5, 2, 3, "hybrid"]


def squares(gap):
    """Return a square of 10 pixels a side, and another one `gap` pixels below it."""
    a, b = np.zeros((2, 20 + gap, 10), bool)
    a[:10], b[-10:] = True, True
    return a, b


def pair_of(kind, rng):
    """Return an argument and a referent that lie as `kind` says."""
    shape = (17, 23)
    a, b = blobs(rng, shape), blobs(rng, shape)
    noise = rng.random((40, 70))
    return {
        "overlapping": (a, b),
        "touching": (a, b & ~a),
        "apart": (np.pad(a, ((0, 9), (30, 0))), np.pad(b, ((9, 0), (0, 30)))),
        "noise": (noise < 0.4, noise > 0.6),
        "one row": (a[8:9] | True, b[8:9] | (np.arange(23) == 4)),
        "one pixel": (np.ones((1, 1), bool), np.ones((1, 1), bool)),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    ["overlapping", "touching", "apart", "noise", "one row", "one pixel"],
)
@pytest.mark.parametrize("n", [8, 14])
def test_every_force_follows_the_definition(device, rng, kind, n):
    a, b = pair_of(kind, rng)
    expected = [oracles.force_histogram(a, b, n, force) for force in FORCES]
    np.testing.assert_allclose(
        force_histogram(a, b, n_directions=n, force=FORCES, device=device), expected, rtol=1e-10
    )
    np.testing.assert_allclose(force_histogram(a, b, n_directions=n, device=device), expected[0], rtol=1e-12)


@given(
    st.tuples(st.just(2), st.integers(1, 9), st.integers(1, 70)).flatmap(lambda shape: arrays(bool, shape)),
    st.integers(1, 12),
)
def test_any_masks_and_any_even_n_follow_the_definition(masks, half):
    found = force_histogram(*masks, n_directions=2 * half)
    expected = oracles.force_histogram(*masks, 2 * half)
    if expected.any() or not masks.any(axis=(1, 2)).all():
        np.testing.assert_allclose(found, expected, rtol=1e-12)
    else:  # No line meets both objects, so they count as two points, whose force goes to the nearest bins.
        assert 1 <= np.count_nonzero(found) <= 2


@pytest.mark.parametrize("gap", [0, 900])
def test_large_ragged_masks_follow_the_definition_near_or_far(rng, gap):
    a, b = np.zeros((2, 330, 330 + gap), bool)
    a[:, :330] = rng.random((330, 330)) > 0.5
    b[:, gap:] = rng.random((330, 330)) > 0.5
    expected = [oracles.force_histogram(a, b, 6, force) for force in (0, 0.5)]
    np.testing.assert_allclose(
        [force_histogram(a, b, n_directions=6, force=r) for r in (0, 0.5)], expected, rtol=1e-10
    )


def test_two_squares_give_the_closed_forms(device):
    above = force_histogram(*squares(10), n_directions=4, force=[0, 2], device=device)[:, 1]
    assert above.tolist() == [1000, pytest.approx(10 * math.log(4 / 3), rel=1e-12)]


def test_a_disk_with_itself_gives_eight_thirds_of_its_radius_cubed():
    np.testing.assert_allclose(force_histogram(disk((121, 121), 60, 60, 60)), 8 * 60**3 / 3, rtol=0.005)


def test_the_force_minus_one_integrates_to_the_product_of_areas():
    a, b = disk((90, 120), 30, 30, 25), disk((90, 120), 55, 85, 28)
    assert force_histogram(a, b, force=-1).mean() * 2 * np.pi == pytest.approx(a.sum() * b.sum(), rel=0.01)


@pytest.mark.parametrize("n", [8, 180, 360])
@pytest.mark.parametrize("shape", [(20, 31), (24, 18)])
def test_symmetries_are_exact_at_constant_force(rng, n, shape):
    a, b = blobs(rng, shape), blobs(rng, shape)
    original = force_histogram(a, b, n_directions=n)
    bins = np.arange(n)
    for transform, expected in [
        (lambda mask: np.pad(mask, ((3, 8), (5, 0))), original),
        (np.rot90, np.roll(original, n // 4)),
        (np.fliplr, original[(n // 2 - bins) % n]),
        (np.flipud, original[-bins]),
        (np.asfortranarray, original),
        (lambda mask: np.broadcast_to(mask * np.int16(-7), mask.shape), original),
        (lambda mask: mask.astype(">f4").repeat(2, axis=1)[:, ::2], original),
    ]:
        np.testing.assert_array_equal(force_histogram(transform(a), transform(b), n_directions=n), expected)
    np.testing.assert_array_equal(force_histogram(b, a, n_directions=n), np.roll(original, n // 2))


def test_overlap_makes_every_direction_infinite_and_contact_only_some(device):
    a, b = squares(0)
    contact = force_histogram(a, b, n_directions=8, force=[1.9, 2, "hybrid"], device=device)
    assert np.isinf(contact).sum(axis=1).tolist() == [0, 3, 0]
    overlap = force_histogram(a, n_directions=8, force=[0.9, 1, "hybrid"], device=device)
    assert np.isinf(overlap).sum(axis=1).tolist() == [0, 8, 0]


@pytest.mark.parametrize("r", [-32, -2.5, 1e-7, 0.999999, 1.000001, 1.999999, 2.000001, 32])
def test_weights_do_not_cancel_near_the_special_forces_or_far_away(r):
    weights = forces_of(r).tables(lines_of(2), 100_000).weights[0]
    for d in (0, 1, 2, 3, 50, 1023, 1024, 100_000):
        assert weights[len(weights) // 2 + d] == pytest.approx(oracles.weight(d, r), rel=1e-11, abs=0)


def test_a_force_within_rounding_of_one_is_one():
    a, _ = squares(0)
    assert np.isinf(force_histogram(a, force=np.arange(-1, 3, 0.1)[20])).all()


def test_leading_axes_broadcast_and_empty_objects_give_zeros(device, rng):
    a, b = rng.random((2, 1, 6, 7)) > 0.6, rng.random((3, 6, 7)) > 0.6
    b[1] = False
    found = force_histogram(a, b, n_directions=6, force=[0, 0.5], device=device)
    expected = [[[oracles.force_histogram(x[0], y, 6, r) for r in (0, 0.5)] for y in b] for x in a]
    np.testing.assert_allclose(found, expected, rtol=1e-10)
    assert force_histogram(a[:0], b, device=device).shape == (0, 3, 180)


def test_a_pair_of_8192_squared_does_not_overflow():
    a = np.zeros((8192, 8192), bool)
    a[:4096] = True
    assert force_histogram(a, ~a, n_directions=4)[1] == 8192 * 4096**2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"a": np.ones(4)}, "a must be an"),
        ({"b": np.ones((3, 4))}, "one height and width"),
        ({"a": np.ones((2, 3, 3)), "b": np.ones((4, 3, 3))}, "broadcast"),
        ({"b": np.full((3, 3), np.nan)}, "b holds NaN"),
        ({"a": np.full((3, 3), 255.0)}, r"a holds floats.*mask > 0"),
        ({"a": np.full((3, 3), -0.5)}, r"\[0, 1\]"),
        ({"a": np.full((3, 3), "x")}, "a has type"),
        ({"n_directions": 7}, "even"),
        ({"force": "gravity"}, "'hybrid'"),
        ({"force": np.nan}, "force must"),
        ({"force": []}, "empty"),
    ],
)
def test_bad_input_gets_an_error_that_says_what_is_wrong(arguments, words):
    with pytest.raises(ValueError, match=words):
        force_histogram(**{"a": np.ones((3, 3)), "b": np.ones((3, 3))} | arguments)
