"""Boxes, polygons and run lengths for tests, and their masks."""

import itertools

import numpy as np
import shapely


def rectangle(corners):
    """Return the vertices of a box."""
    x1, y1, x2, y2 = corners
    return [[x1, y1], [x2, y1], [x2, y2], [x1, y2]]


def star(rng, x, y, radius, n_vertices=9):
    """Return the vertices of a random polygon that is not convex."""
    angles = (np.arange(n_vertices) + rng.random(n_vertices)) * 2 * np.pi / n_vertices
    radii = rng.uniform(radius / 3, radius, n_vertices)
    return np.column_stack([x + radii * np.cos(angles), y + radii * np.sin(angles)])


def mask_of(geometry, shape):
    """Return the pixels whose centers a shapely geometry covers."""
    y, x = np.indices(shape) + 0.5
    return shapely.contains_xy(geometry, x, y)


def run_lengths(mask):
    """Return COCO's uncompressed encoding of a mask."""
    runs = [len(list(run)) for _, run in itertools.groupby([False, *mask.T.ravel()])]
    return {"size": list(mask.shape), "counts": [runs[0] - 1, *runs[1:]]}
