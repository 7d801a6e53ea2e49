import numpy as np
import pytest

from tests.detection.camera import Camera
from tests.detection.known import LABELS, views
from tests.detection.scenes import make_scene


@pytest.mark.parametrize("hidden", [0, 0.2])
def test_scenes_repeat_and_their_truth_has_the_right_areas(hidden):
    (scene, truth), (again, _), (other, _) = (
        make_scene(views(), LABELS, seed, hidden=hidden) for seed in (1, 1, 2)
    )
    assert np.array_equal(scene, again)
    assert not np.array_equal(scene, other)
    assert len(truth) == 7
    assert np.sum([placed.mask for placed in truth], axis=0).max() == 1
    for placed in truth:
        whole = np.count_nonzero(views()[placed.view][..., 3]) * placed.pose.scale**2
        assert placed.mask.sum() == pytest.approx((1 - hidden) * whole, rel=0.02)


def test_a_camera_changes_the_light_and_moves_the_truth_with_the_scene():
    scene, truth = make_scene(views(), LABELS, 1, shape=(200, 300))
    camera = Camera(slant=37, zoom=2, light=(1, 0.8, 0.5))
    seen, moved = make_scene(views(), LABELS, 1, shape=(200, 300), camera=camera)
    assert seen.shape[1] == pytest.approx(2 * 300 * np.cos(np.radians(37)), rel=0.03)
    for before, after in zip(truth, moved, strict=True):
        assert seen[after.mask].mean(axis=0) == pytest.approx(
            scene[before.mask].mean(axis=0) * camera.light, abs=3
        )


def test_a_camera_shades_blurs_and_adds_noise(rng):
    flat = np.full((100, 100, 3), 200, np.uint8)
    assert np.array_equal(Camera().photograph(flat, rng), flat)
    assert Camera(noise=5).photograph(flat, rng).std() == pytest.approx(5, rel=0.05)
    assert 100 <= Camera(shading=0.5).photograph(flat, rng).min() < 140
    flat[:, 50:] = 0
    assert Camera(blur=2).photograph(flat, rng)[50, 51, 0] == pytest.approx(200 * 0.227, abs=3)  # Φ(−1.5 / 2)
