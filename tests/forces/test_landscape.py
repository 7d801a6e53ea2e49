"""`relation_map`, against its definition."""

import numpy as np
import pytest

import fhdgpu


@pytest.mark.parametrize("force", [-2, 0, 2])
@pytest.mark.parametrize(
    ("shape", "vector", "spacing"), [((5, 7), (1, -2), (1, 0.6)), ((2, 3, 4), (0, 1, 1), 1)]
)
def test_a_degree_is_the_mean_rating_by_the_referents_pixels(rng, cupy, force, shape, vector, spacing):
    b = rng.random(shape)
    points = np.argwhere(np.ones(shape)) * spacing
    offsets = points[:, None] - points
    distances = np.linalg.norm(offsets, axis=-1)
    cosines = (offsets @ vector / np.linalg.norm(vector) / np.maximum(distances, 1e-9)).clip(-1, 1)
    weights = (b**3 + b / 1e4).ravel() / np.maximum(distances, 0.5) ** (force + len(shape) - 1)
    expected = np.average(1 - np.arccos(cosines) / (np.pi / 2), 1, weights).clip(0, 1).reshape(shape)
    options = {"force": force, "spacing": spacing}
    np.testing.assert_allclose(fhdgpu.relation_map(b, vector, **options), expected, atol=1e-5)
    np.testing.assert_allclose(
        fhdgpu.relation_map(cupy.asarray(b), vector, **options).get(), expected, atol=1e-5
    )


@pytest.mark.parametrize("force", [-2, 0, 2])
def test_the_map_of_one_pixel_is_right_far_from_it(force):
    b = np.zeros((300, 400), bool)
    b[0, 0] = True
    angles = np.arctan2(*np.indices(b.shape))
    errors = fhdgpu.relation_map(b, "right", force=force) - (1 - angles / (np.pi / 2))
    assert abs(errors[20:]).max() < 0.005


def test_masks_and_directions_come_in_batches_and_an_empty_mask_gives_zeros():
    b = np.pad([[True]], 2)
    left, above = fhdgpu.relation_map(b, ["left", "above"])
    np.testing.assert_allclose(left, above.T, atol=1e-3)
    full, empty = fhdgpu.relation_map([b, b & False], "left")
    np.testing.assert_allclose(full, left, atol=1e-6)
    assert not empty.any()


@pytest.mark.parametrize(("shape", "direction", "n_views"), [((9, 9), "left", 1), ((5, 5, 5), (0, 0, 1), 3)])
def test_the_figure_shows_the_map(shape, direction, n_views):
    b = np.zeros(shape, bool)
    b[(2,) * len(shape)] = True
    *views, _ = fhdgpu.figures.relation_map(b, direction).axes
    degrees = fhdgpu.relation_map(b, direction)
    assert len(views) == n_views
    np.testing.assert_array_equal(views[0].images[0].get_array(), degrees if n_views == 1 else degrees[2])
