"""Boxes, polygons and run-length encodings for tests, and their masks."""

import itertools

import numpy as np
import shapely


def rectangle(corners):
    """Return the four vertices of the box (x1, y1, x2, y2)."""
    x1, y1, x2, y2 = corners
    return [[x1, y1], [x2, y1], [x2, y2], [x1, y2]]


def star(rng, x, y, radius, n_vertices=9):
    """Return the vertices of a random star-shaped polygon around (x, y), which is seldom convex."""
    angles = (np.arange(n_vertices) + rng.random(n_vertices)) * 2 * np.pi / n_vertices
    radii = rng.uniform(radius / 3, radius, n_vertices)
    return np.column_stack([x + radii * np.cos(angles), y + radii * np.sin(angles)])


def mask_of(geometry, shape):
    """Return the mask of the pixels whose centers are inside a Shapely geometry."""
    y, x = np.indices(shape) + 0.5
    return shapely.contains_xy(geometry, x, y)


def run_lengths(mask):
    """Return COCO's uncompressed run-length encoding of a mask, which goes down each column in turn."""
    # The first run must be of background, even if it is empty. So one such pixel is added, and then not counted.
    runs = [len(list(run)) for _, run in itertools.groupby([False, *mask.T.ravel()])]
    return {"size": list(mask.shape), "counts": [runs[0] - 1, *runs[1:]]}
