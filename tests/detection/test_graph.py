import numpy as np
from scipy import ndimage

import fhdgpu
from fhdgpu.descriptors import Compass
from fhdgpu.descriptors.compass import COUNTED_FEATURES
from fhdgpu.detection.regions.graph import RegionGraph
from fhdgpu.detection.regions.scoring import GroupScorer
from tests import pictures


def graph_of(image, least_area=200, most_regions=100):
    """Return the region graph of an RGB image."""
    pixels = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    return RegionGraph(pixels, least_area, most_regions)


def test_a_groups_sums_are_the_descriptor_of_its_union(rng):
    image = pictures.patches(rng)
    graph = graph_of(image)
    segments = rng.integers(-1, 3, len(graph))
    segments[:3] = 0, 1, 2
    groups = [np.flatnonzero(segments == 1), np.flatnonzero((segments == 0) | (segments == 2)), [4]]
    expected = Compass(list(COUNTED_FEATURES)).transform(
        [fhdgpu.Masked(image, np.isin(graph.label_map, group)) for group in groups]
    )
    assert np.array_equal(graph.counts.describe(groups), expected)


def test_groups_are_scored_by_the_l1_distance_of_the_chosen_columns(rng):
    groups, views = rng.integers(0, 256, (3, 164), np.uint8), rng.integers(0, 256, (300, 150), np.uint8)
    groups[0], views[0] = 0, 255
    scorer = GroupScorer(np.arange(14, 164), views, prototypes=views[::7])
    expected = np.abs(groups[:, None, 14:].astype(int) - views).mean(axis=2) / 255
    np.testing.assert_allclose([scorer.view_distances(group) for group in groups], expected, rtol=1e-12)
    np.testing.assert_allclose(scorer.nearest_distances(groups), expected[:, ::7].min(axis=1), rtol=1e-12)
    assert scorer.nearest_distances(groups[:0]).shape == (0,)


def test_regions_are_connected_and_edges_join_those_that_touch(rng):
    graph = graph_of(rng.integers(0, 256, (24, 30, 3), np.uint8), most_regions=20)
    assert 1 < len(graph) <= 20
    masks = [graph.label_map == region for region in range(len(graph))]
    assert all(ndimage.label(mask, np.ones((3, 3)))[1] == 1 for mask in masks)
    touching = [
        [a, b]
        for a, b in np.ndindex(len(masks), len(masks))
        if a < b and (ndimage.binary_dilation(masks[a]) & masks[b]).any()
    ]
    assert graph.edges.T.tolist() == touching


def test_texture_separates_regions_of_one_mean_color(rng):
    image = np.full((40, 60, 3), 120, np.uint8)
    image[:, 30:] = rng.integers(100, 141, (40, 30, 1))
    graph = graph_of(image)
    halves = [level[graph.label_map] == level[0] for level in graph.levels]
    assert min((half != (np.arange(60) < 30)).mean() for half in halves) < 0.05
