"""The parts that propose and refine poses."""

import cmath

import cv2
import numpy as np
import pytest
from skimage import data

from fhdgpu.detection.imaging.cutouts import Cutout
from fhdgpu.detection.imaging.pyramid import Pyramid, smooth
from fhdgpu.detection.imaging.renderings import Rendering
from fhdgpu.detection.imaging.transforms import Pose, similarity, transform_points
from fhdgpu.detection.ops.pose_search import cluster_poses, match_edge_template
from fhdgpu.detection.proposals.keypoints import KeypointIndex, scene_keypoints, view_keypoints
from fhdgpu.detection.proposals.proposal import PoseLimits
from fhdgpu.detection.verification.homographies import fit_homographies
from fhdgpu.detection.verification.light import match_colors


def face():
    """Return an opaque cut-out of 80 × 80 pixels."""
    return Cutout(cv2.cvtColor(data.astronaut()[40:200:2, 140:300:2], cv2.COLOR_RGB2RGBA), (0, 0, 80, 80))


def best_proposal(scene):
    """Return the first pose that keypoints propose for the face, whose id is 7."""
    index = KeypointIndex.of({7: view_keypoints(face())})
    return next(index.match(scene_keypoints(Pyramid(scene)), np.full(8, 80), PoseLimits()).propose(5))


@pytest.mark.parametrize("starts", [[0, 48, 48, 49, 50], [0, 2]])
def test_nearest_descriptors_are_those_of_brute_force_in_the_probed_lists(rng, starts):
    descriptors = rng.integers(256, size=(starts[-1], 128), dtype=np.uint8)
    queries = rng.integers(256, size=(5, 128), dtype=np.uint8)
    index = KeypointIndex(queries[: len(starts) - 1], np.array(starts), None, None, None, descriptors)
    distances, rows = index.search(queries, 3)
    table = np.abs(queries[:, None].astype(int) - descriptors).sum(axis=2)
    n_found = min(3, len(descriptors))
    assert np.array_equal(distances[:, :n_found], np.sort(table)[:, :n_found])
    assert np.array_equal(rows[:, :n_found], table.argsort(kind="stable")[:, :n_found])
    assert (rows[:, n_found:] == -1).all()


def test_poses_cluster_only_with_those_of_their_group_position_and_angle():
    groups = np.array([0, 0, 0, 0, 1])
    centers = np.array([0, 3, 5, 90, 3], complex)
    factors = np.array([50, 50j, 55, 50, 50])
    assert cluster_poses(groups, centers, factors, np.ones(5)).tolist() == [0, 1, 0, 3, 4]


def test_an_edge_template_gives_the_best_sum_at_each_position(rng):
    responses = rng.integers(-2, 3, 400, np.int8)
    offsets = rng.integers(250, size=(5, 20))
    scores, poses = np.empty((2, 128), np.int8)
    match_edge_template(responses, offsets, scores, poses)
    sums = responses[np.arange(128)[:, None, None] + offsets].sum(axis=2)
    assert scores.tolist() == sums.max(axis=1).clip(0).tolist()
    assert poses[scores > 0].tolist() == sums.argmax(axis=1)[scores > 0].tolist()


@pytest.mark.parametrize("mirrored", [False, True])
def test_keypoints_propose_the_true_pose_first(mirrored):
    truth = Pose(similarity(100 + 90j, cmath.rect(110, 1), mirrored))
    scene = cv2.warpPerspective(face().pixels, truth.matrix @ face().from_pixels, (200, 200))
    best = best_proposal(scene)
    assert (best.view, best.pose.mirrored) == (7, mirrored)
    assert (best.pose.center, best.pose.factor) == pytest.approx((truth.center, truth.factor), abs=2)


@pytest.mark.parametrize("mirrored", [False, True])
def test_keypoints_propose_the_stretch_of_a_slanted_object(mirrored):
    truth = Pose(similarity(100 + 90j, cmath.rect(120, 1), mirrored) @ np.diag([0.75, 1, 1]))
    scene = cv2.warpPerspective(face().pixels, truth.matrix @ face().from_pixels, (200, 200))
    best = best_proposal(scene)
    # The nearest similarity would be off by 15 in these entries.
    assert best.pose.matrix == pytest.approx(truth.matrix, abs=5)


def test_a_homography_is_recovered_under_other_light():
    truth = np.array([[62, 14, 60], [-8, 66, 58], [0.1, -0.05, 1]])
    scene = cv2.warpPerspective(face().pixels, truth @ face().from_pixels, (120, 120))
    scene = smooth(np.uint8(scene * (0.7, 0.6, 0.4, 0) + (30, 10, 50, 255)))
    fitted = similarity(-0.02 + 0.02j, 1.02)
    fitted = truth @ fitted / (truth @ fitted)[2, 2]
    (match,) = fit_homographies([scene], [Rendering(face(), 64, False)], fitted[None], 64, 20, 0.1)
    corners = np.array([[-0.5, -0.5], [0.5, -0.5], [-0.5, 0.5], [0.5, 0.5]])
    assert transform_points(fitted, corners) == pytest.approx(transform_points(truth, corners), abs=0.5)
    assert match.detail > 0.85


def test_a_fit_does_not_depend_on_the_others_in_its_batch():
    line = Cutout(np.full((1, 90, 4), 255, np.uint8), (0, 0, 1, 90))  # It is too thin for any cell.
    half = Cutout(face().pixels * np.tri(80, dtype=np.uint8)[..., None], face().box)
    templates = [Rendering(cutout, 32, False) for cutout in (face(), line, half)]
    level = Pyramid(face().pixels).level(2)
    starts = np.array([similarity(21 + 20j, 38), similarity(20 + 20j, 4), similarity(15 + 27j, 27)])
    together = starts.copy()
    matches = fit_homographies([level.pixels] * 3, templates, together, 32, 10, 0.3)
    for i, template in enumerate(templates):
        (alone,) = fit_homographies([level.pixels], [template], starts[i : i + 1], 32, 10, 0.3)
        assert alone == pytest.approx(matches[i], abs=0.02)
    assert starts == pytest.approx(together, abs=0.05)
    assert matches[0].detail > 0.9


def test_the_part_of_a_template_beyond_the_scene_is_not_visible():
    level = Pyramid(face().pixels[:, :60].copy()).level(1)
    pose = level.from_scene @ np.linalg.inv(face().from_pixels)
    (match,) = fit_homographies([level.pixels], [Rendering(face(), 64, False)], pose[None], 64, 0, 0.3)
    assert match.visible == pytest.approx(0.75, abs=0.05)


def test_light_is_fitted_despite_something_in_front(rng):
    points = rng.uniform(-0.5, 0.5, (256, 2))
    colors = rng.uniform(20, 220, (256, 3))
    lit = colors * ((0.9, 0.8, 0.7) + 0.2 * points[:, :1]) + 15
    seen = np.where(points[:, 1:] > 0.3, (20.0, 200, 20), lit)
    match = match_colors(points, colors, seen)
    assert np.abs(match.light.apply(points, colors) - lit).mean() < 3
    assert match.chroma == pytest.approx(0.8, abs=0.1)
