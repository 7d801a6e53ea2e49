"""Directions: the main angle, the degrees of truth, the phrases for them, and claims."""

import numpy as np
import pytest

from fhdgpu import Relation, pairwise_force_histograms, pairwise_relations, relate, relation_table
from fhdgpu.runtime import to_host
from tests.pictures import disk


def of_boxes(a, b, **options):
    """Return the relation of the box `a` to the box `b`."""
    return pairwise_relations([a, b], kind="boxes", **options)[0, 1]


@pytest.mark.parametrize(
    ("angle", "phrase"),
    [
        (0, "right"),
        (90, "above"),
        (108, "above and a little left"),
        (135, "above and left"),
        (180, "left"),
        (200, "left and a little below"),
        (270, "below"),
        (312, "below and right"),
        (340, "right and a little below"),
    ],
)
def test_a_disk_at_an_angle_is_named_and_graded_by_it(angle, phrase):
    shape = (201, 201)
    row = 100 - 80 * np.sin(np.radians(angle))
    column = 100 + 80 * np.cos(np.radians(angle))
    found = relate(disk(shape, row, column, 8), disk(shape, 100, 100, 8))
    assert found.phrase == phrase
    assert abs((found.angle - angle + 180) % 360 - 180) < 0.5
    assert found.strength > 0.99
    assert [found.degree(angle + off) for off in (0, 30, -60, 120)] == pytest.approx(
        [1, 2 / 3, 1 / 3, 0], abs=0.02
    )


def test_a_wide_box_straight_above_another_is_above():
    found = of_boxes([0, 0, 200, 20], [0, 40, 200, 60])
    assert abs(found.histogram.argmax() - 90) > 45
    assert found.phrase == "above"
    assert (found.angle, found.above) == pytest.approx((90, 1))
    assert found.below == 0
    assert found.left == pytest.approx(found.right)


@pytest.mark.parametrize("n_directions", [4, 10, 90])
@pytest.mark.parametrize("angle", [0, 17, 90, 300])
def test_degrees_follow_their_definition(backend, rng, n_directions, angle):
    histograms = rng.random((3, n_directions)) ** 8
    found = Relation(backend.to_device(histograms))
    np.testing.assert_allclose(
        to_host(found.degree(angle)), [by_definition(h, angle) for h in histograms], atol=1e-9
    )
    mean = histograms @ np.exp(2j * np.pi * np.arange(n_directions) / n_directions) / histograms.sum(axis=1)
    np.testing.assert_allclose(to_host(found.strength), np.abs(mean))
    np.testing.assert_allclose(to_host(found.angle), np.degrees(np.angle(mean)) % 360)


def by_definition(histogram, angle):
    """Return Matsakis and Wendling's degree, by cancelling the contradicting forces of each side one bin at a time."""
    offsets = (np.arange(len(histogram)) * 360 / len(histogram) - angle + 180) % 360 - 180
    effective = np.zeros(len(histogram))
    for side in (-1, 1):
        forces = histogram / histogram.sum() * np.where(offsets % 180 == 0, 0.5, side * offsets > 0)
        arms = 90 - np.abs(offsets)
        debt = forces @ np.maximum(-arms, 0)
        for k in np.argsort(arms):
            if arms[k] > 0:
                paid = min(forces[k], debt / arms[k])
                debt -= paid * arms[k]
                effective[k] += forces[k] - paid
    window = np.clip(2 - np.abs(offsets) / 11.25, 0, 1)
    level = effective @ window / (window.sum() or 1)
    return max(effective.sum() - abs(np.maximum(effective - level, 0) @ offsets) / 90, 0)


def test_a_reversed_pair_has_the_opposite_degrees_and_histogram(device):
    boxes = [[0, 0, 9, 5], [4, 3, 20, 30], [0, 0, 0, 0]]
    found = pairwise_relations(boxes, kind="boxes", n_directions=12, device=device)
    histograms = pairwise_force_histograms(boxes, kind="boxes", n_directions=12)
    np.testing.assert_allclose(found.histogram, histograms)
    np.testing.assert_allclose(found.degree(310), Relation(histograms).degree(310), atol=1e-9)
    np.testing.assert_allclose(found[1].below, Relation(histograms[1]).below, atol=1e-9)
    np.testing.assert_allclose(found.angle, Relation(histograms).angle)


@pytest.mark.parametrize(
    ("x", "y", "claims"),
    [(-50, 0, ["left"]), (-50, -20, ["left"]), (-50, -40, ["left", "above"]), (0, 10, ["below", "touching"])],
)
def test_a_claim_holds_up_to_sixty_degrees_from_its_side(x, y, claims):
    found = relate([x, y, x + 10, y + 10], [0, 0, 10, 10])
    asked = ["left", "right", "above", "below", "inside", "between", "touching", "overlapping"]
    assert [claim for claim in asked if found.holds(claim)] == claims
    with pytest.raises(ValueError, match="needs depth"):
        found.holds("behind")


def test_contradicting_forces_cost_as_many_supporting_ones():
    assert Relation(np.array([3.0, 0, 1, 0])).right == pytest.approx((3 - 1) / 4)


@pytest.mark.parametrize(("x", "y"), [(1000, -333), (-777, -12), (-40_001, 25_003)])
def test_specks_that_fall_between_bins_still_get_their_direction(device, x, y):
    found = of_boxes([x, y, x + 2, y + 2], [0, 0, 2, 2], n_directions=36, device=device)
    assert found.angle == pytest.approx(np.degrees(np.arctan2(-y, x)) % 360, abs=0.6)
    assert found.degree(found.angle) > 0.9


def test_an_empty_object_has_no_direction():
    found = relate(np.zeros((5, 5)), np.ones((5, 5)))
    assert (found.phrase, found.strength, found.above) == ("no direction", 0, 0)


def test_frames_give_tables_of_relations():
    empty, two = pairwise_relations([[], [[0, 0, 5, 5], [0, 20, 5, 25]]], kind="boxes")
    assert empty.above.shape == empty.phrase.shape == (0, 0)
    np.testing.assert_allclose(two.above, [[0, 1], [0, 0]])


def test_an_infinite_histogram_is_refused_with_the_way_out():
    with pytest.raises(ValueError, match="hybrid"):
        of_boxes([0, 0, 9, 9], [5, 5, 20, 20], force=2)
    assert of_boxes([0, 0, 9, 9], [5, 5, 20, 20], force="hybrid").phrase == "above and left, overlapping"


@pytest.mark.parametrize("n_directions", [7, 8])
def test_indexing_a_relation_selects_its_histograms(backend, rng, n_directions):
    histograms = rng.random((4, n_directions))
    found = Relation(backend.to_device(histograms))[::-2].histogram
    np.testing.assert_array_equal(to_host(found), histograms[::-2])


def test_an_angle_is_never_shown_as_360():
    assert "angle 0.0°" in repr(Relation([1, 0, 0, 1e-4]))
    assert Relation([1, 0, 0, 1e-20]).angle == 0
    angles = relation_table([[0, 0, 1, 1], [9, 1e-5, 10, 1]], kind="boxes")["angle"].to_pylist()
    assert angles == [pytest.approx(180), 0]
