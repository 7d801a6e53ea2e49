"""Poses of views from the orientations of their edges, which are tried at every position, rotation and size.

This finds objects that have too little texture for keypoints, and that touch other things so that no region has
their shape. It follows Steger's similarity measure: the mean cosine between a template's edge normals and the scene's
gradients. The scene is shrunk until an object has a few hundred pixels, and the cosines are looked up in one
*response map* for each direction.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from ..imaging.pyramid import Pyramid, smooth
from ..imaging.renderings import Rendering
from ..imaging.transforms import Pose, as_complex, resize_transform, similarity, transform_points
from ..ops.pose_search import EDGE_SEARCH_LANES, match_edge_template
from .proposal import PoseLimits, Proposal

#: The square root of an object's area in an edge template, in pixels.
TEMPLATE_SIZE = 20

_N_POINTS = 60  # With responses from −2 to 2, the sum over this many points fits in a signed byte.
_N_ROTATIONS = 24
_N_DIRECTIONS = 16
_N_MAPS = _N_DIRECTIONS + _N_DIRECTIONS // 2  # signed directions, and then unsigned ones
_SIZE_RATIO = 2**0.25  # between the object sizes that are tried
_MIN_SIZE = 22
_BORDER = 5  # pixels by which an object's centroid stays inside the shrunk scene
_EDGE_NOISE = 12.0  # the squared slope, summed over the channels, that is as likely noise as an edge
_MIN_SCORE = 0.3  # as a fraction of a perfect match's
_MAX_POSITIONS = 2e6  # at one size; the response maps take about 100 bytes a position while they are made
_MAP_COST = 8  # Making one size's response maps takes as long as matching this many views.

_ROTATIONS = np.exp(2j * np.pi * np.arange(_N_ROTATIONS) / _N_ROTATIONS)
_DIRECTIONS = np.exp(2j * np.pi * np.arange(_N_DIRECTIONS) / _N_DIRECTIONS)


class EdgeTemplate(NamedTuple):
    """A view's edge points in every pose. The poses are all rotations, and then all rotations of the mirror image."""

    maps: np.ndarray  # (poses, points): which response map each point reads
    rows: np.ndarray  # (poses, points), relative to the centroid
    columns: np.ndarray  # likewise

    @classmethod
    def of(cls, rendering: Rendering) -> "EdgeTemplate":
        """Choose edge points from a rendering at `TEMPLATE_SIZE`, some inside the object and some on its contour."""
        along_x, along_y = (slopes.sum(axis=2) for slopes in rendering.slopes())
        strengths = np.hypot(along_x, along_y) * rendering.inside
        contour_fraction = rendering.contour_weight / (rendering.contour_weight + rendering.detail_weight)
        rows, columns = _strong_edge_pixels(strengths, round(_N_POINTS * (1 - contour_fraction)))
        n_inner = len(rows)

        # The contour gets the remaining points, and each of its samples may serve twice.
        contour, outward, _ = rendering.contour
        n_contour = min(_N_POINTS - n_inner, 2 * len(contour))
        chosen = np.arange(n_contour) * len(contour) // max(n_contour, 1)

        points = as_complex(
            TEMPLATE_SIZE * np.vstack([rendering.coordinates(rows, columns), contour[chosen]])
        )
        normals = np.concatenate([(along_x + 1j * along_y)[rows, columns], as_complex(outward[chosen])])
        points = _in_every_pose(points)
        angles = np.angle(_in_every_pose(normals))
        maps = np.rint(angles * _N_DIRECTIONS / (2 * np.pi)).astype(np.int64) % _N_DIRECTIONS
        # The background may be lighter or darker than the object, so contour points read the unsigned maps.
        maps[:, n_inner:] = _N_DIRECTIONS + maps[:, n_inner:] % (_N_DIRECTIONS // 2)
        return cls(maps, np.rint(points.imag).astype(np.int64), np.rint(points.real).astype(np.int64))


def _in_every_pose(vectors: np.ndarray) -> np.ndarray:
    """Return n complex vectors as (poses, n): under each rotation, and then mirrored under each rotation."""
    return np.vstack([np.outer(_ROTATIONS, vectors), np.outer(_ROTATIONS, -vectors.conj())])


def _strong_edge_pixels(strengths: np.ndarray, max_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of strong edge pixels, chosen greedily. Each choice weakens its neighbors."""
    strengths = np.sqrt(np.maximum(strengths - math.sqrt(3 * _EDGE_NOISE), 0))
    chosen: list[tuple[int, int]] = []
    while len(chosen) < max_count:
        row, column = divmod(int(strengths.argmax()), strengths.shape[1])
        if not strengths[row, column]:
            break
        chosen.append((row, column))
        strengths[row - 1 : row + 2, column - 1 : column + 2] *= 0.6
        strengths[row, column] = 0
    rows, columns = np.array(chosen, np.int64).reshape(-1, 2).T
    return rows, columns


def affordable_sizes(shape: tuple[int, ...], n_views: int, budget: float) -> Iterator[float]:
    """Yield object sizes to try, from the scene's own downward, while positions times views stay within a budget."""
    height, width = shape[:2]
    size = 0.95 * math.sqrt(height * width)
    while size >= _MIN_SIZE:
        n_positions = (height * TEMPLATE_SIZE / size) * (width * TEMPLATE_SIZE / size + TEMPLATE_SIZE)
        budget -= n_positions * (n_views + _MAP_COST)
        if budget < 0:
            return
        yield size
        size /= _SIZE_RATIO


def propose_from_edges(
    scene: Pyramid, templates: Mapping[int, EdgeTemplate], size: float, limits: PoseLimits
) -> list[Iterator[Proposal]]:
    """Return each view's poses in which the square root of its area in the scene is `size`, best first."""
    if not templates or scene.n_pixels * (TEMPLATE_SIZE / size) ** 2 > _MAX_POSITIONS:
        return []
    pixels = smooth(scene.resized(size / TEMPLATE_SIZE))
    height, width = pixels.shape[:2]
    if min(height, width) <= 2 * _BORDER:
        return []

    # The maps are padded with zeros and flattened, so that each template point is a fixed offset from a position.
    # Rows follow each other in memory, so one margin between them pads both sides.
    margin = max(int(np.abs([one.rows, one.columns]).max(initial=0)) for one in templates.values()) + 1
    row_stride = width + margin
    n_rows = height + 2 * margin + EDGE_SEARCH_LANES // row_stride + 2
    maps = np.zeros((_N_MAPS, n_rows, row_stride), np.int8)
    maps[:, margin : margin + height, :width] = _response_maps(pixels)
    n_positions = math.ceil(height * row_stride / EDGE_SEARCH_LANES) * EDGE_SEARCH_LANES
    scores = np.empty(n_positions, np.int8)
    best_poses = np.empty(n_positions, np.int8)

    to_scene = resize_transform(pixels.shape, scene.pixels.shape)
    chance = 0.02 * math.log(height * width)  # The best of more positions scores higher by chance alone.
    allowed = np.flatnonzero(np.outer([True, limits.mirror], limits.allows_factor(_ROTATIONS)))

    def poses_of(
        view: int, points: np.ndarray, pose_numbers: np.ndarray, fits: np.ndarray
    ) -> Iterator[Proposal]:
        # Most are never asked for, so each is made only then.
        for (x, y), number, fit in zip(transform_points(to_scene, points), pose_numbers, fits, strict=True):
            mirrored, rotation = divmod(int(number), _N_ROTATIONS)
            pose = Pose(similarity(complex(x, y), size * _ROTATIONS[rotation], bool(mirrored)))
            yield Proposal(view, pose, fit - chance)

    proposals = []
    for view, template in templates.items():
        offsets = template.maps * maps[0].size + (template.rows + margin) * row_stride + template.columns
        match_edge_template(maps.ravel(), offsets[allowed], scores, best_poses)
        perfect_score = 2 * max(offsets.shape[1], 1)
        score_map = scores[: height * row_stride].view(np.uint8).reshape(height, row_stride)
        inner = score_map[_BORDER:-_BORDER, _BORDER : width - _BORDER]
        rows, columns = _highest_peaks(inner, _MIN_SCORE * perfect_score) + _BORDER
        positions = rows * row_stride + columns
        points = np.column_stack([columns, rows])
        proposals.append(
            poses_of(view, points, allowed[best_poses[positions]], scores[positions] / perfect_score)
        )
    return proposals


def _response_maps(pixels: np.ndarray) -> np.ndarray:
    """Return (_N_MAPS, H, W) int8 maps, from −2 to 2, of how well each pixel's gradient fits each edge direction.

    The first `_N_DIRECTIONS` maps are signed: they hold the cosine between the direction and the luminance gradient.
    The others are unsigned: they hold the cosine of twice the angle to the axis along which color changes most.
    """
    shape = pixels.shape[:2]
    colors = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    along_x = cv2.Sobel(colors, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
    along_y = cv2.Sobel(colors, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)

    def sum_channels(values: np.ndarray) -> np.ndarray:
        return (values.reshape(-1, 3) @ np.ones(3, np.float32)).reshape(shape)

    def project(field: np.ndarray, directions: np.ndarray) -> np.ndarray:
        weights = np.column_stack([directions.real, directions.imag]).astype(np.float32) * 2.2
        return np.rint(weights @ field.reshape(2, -1)).astype(np.int8)

    x = sum_channels(along_x)
    y = sum_channels(along_y)
    xx = sum_channels(along_x * along_x)  # These three are the color structure tensor.
    xy = sum_channels(along_x * along_y)
    yy = sum_channels(along_y * along_y)
    # Gradients are normalized softly, so noise and the faint flank of a strong edge count for little.
    damping = _EDGE_NOISE + 0.15 * cv2.blur(xx + yy, (5, 5))
    half_circle = _DIRECTIONS[: _N_DIRECTIONS // 2]
    signed = project(np.stack([x, y]) / np.sqrt(x * x + y * y + 3 * damping), half_circle)
    unsigned = project(np.stack([xx - yy, 2 * xy]) / (xx + yy + damping), half_circle**2)
    return np.concatenate([signed, -signed, unsigned]).reshape(-1, *shape)


def _highest_peaks(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Return the (2, peaks) rows and columns of a uint8 map's local maxima above a threshold, highest first."""
    is_peak = (scores > threshold) & (scores == cv2.dilate(scores, np.ones((5, 5), np.uint8)))
    peaks = np.array(np.nonzero(is_peak))
    return peaks[:, np.argsort(255 - scores[is_peak], kind="stable")]
