"""Poses of views from the orientations of their edges, tried at every place, angle and size.

This finds what has too little texture for keypoints, and touches other things so that no region has its shape.
It follows Steger's similarity measure, on objects that are shrunk to a few hundred pixels.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from ..backends.host import SWEEP_LANES, sweep_edges
from .keypoints import Start
from .pyramid import Pyramid, smoothed
from .templates import Rendering
from .transforms import Pose, apply, resizing, similarity

#: Pixels in the square root of an object's area.
SIDE = 20

_N_POINTS = 60  # with responses from −2 to 2, their sum fits in a byte
_N_ANGLES = 24
_N_DIRECTIONS = 16
_SIZE_STEP = 2**0.25
_LEAST_SIZE = 22
_MARGIN = 5  # pixels by which the centroid stays inside the scene
_EDGE_NOISE = 12.0  # the squared slope, summed over the channels, that is as likely noise as an edge
_LEAST_SCORE = 0.3
_MOST_POSITIONS = 2e6  # at one size; their maps take about 100 bytes each while they are made
_MAP_COST = 8  # making one size's response maps takes as long as sweeping this many views

_TURNS = np.exp(2j * np.pi * np.arange(_N_ANGLES) / _N_ANGLES)
_DIRECTIONS = np.exp(2j * np.pi * np.arange(_N_DIRECTIONS) / _N_DIRECTIONS)


class EdgeTemplate(NamedTuple):
    """A view's edge points in every pose: all angles, and then all angles mirrored."""

    maps: np.ndarray  # (poses, points) which response map each point reads
    rows: np.ndarray  # (poses, points) from the centroid
    columns: np.ndarray

    @classmethod
    def of(cls, rendering: Rendering) -> "EdgeTemplate":
        """Return the template of a rendering at `SIDE`. Inner edges have a polarity, and the outline has none."""
        along_x, along_y = (slopes.sum(axis=2) for slopes in rendering.slopes())
        strengths = np.hypot(along_x, along_y) * rendering.inside
        outline_share = rendering.outline_amount / (rendering.outline_amount + rendering.detail_amount)
        rows, columns = _spread_peaks(strengths, round(_N_POINTS * (1 - outline_share)))
        outline = rendering.outline
        count = min(_N_POINTS - len(rows), 2 * len(outline))
        outline = outline[np.arange(count) * len(outline) // max(count, 1)]

        places = SIDE * np.vstack([rendering.points(rows, columns), outline[:, :2]]) @ np.array([1, 1j])
        normals = np.concatenate(
            [(along_x + 1j * along_y)[rows, columns], outline[:, 2:] @ np.array([1, 1j])]
        )
        places, normals = (
            np.vstack([np.outer(_TURNS, z), np.outer(_TURNS, -z.conj())]) for z in (places, normals)
        )
        maps = np.rint(np.angle(normals) * _N_DIRECTIONS / (2 * np.pi)).astype(np.int64) % _N_DIRECTIONS
        maps[:, len(rows) :] = _N_DIRECTIONS + maps[:, len(rows) :] % (_N_DIRECTIONS // 2)
        return cls(maps, np.rint(places.imag).astype(np.int64), np.rint(places.real).astype(np.int64))

    @property
    def reach(self) -> int:
        return int(max(np.abs(self.rows).max(initial=0), np.abs(self.columns).max(initial=0)))


def _spread_peaks(strengths: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of up to `count` strong edge pixels, each choice weakening its neighbors."""
    strengths = np.sqrt(np.maximum(strengths - math.sqrt(3 * _EDGE_NOISE), 0))
    chosen: list[tuple[int, int]] = []
    while len(chosen) < count:
        row, column = divmod(int(strengths.argmax()), strengths.shape[1])
        if not strengths[row, column]:
            break
        chosen.append((row, column))
        strengths[row - 1 : row + 2, column - 1 : column + 2] *= 0.6
        strengths[row, column] = 0
    rows, columns = np.array(chosen, np.int64).reshape(-1, 2).T
    return rows, columns


def affordable_sizes(shape: tuple[int, ...], n_views: int, budget: float) -> Iterator[float]:
    """Yield objects' sizes, from the scene's own down, until positions times views would pass the budget."""
    size = 0.95 * math.sqrt(shape[0] * shape[1])
    while size >= _LEAST_SIZE:
        budget -= (shape[0] * SIDE / size) * (shape[1] * SIDE / size + SIDE) * (n_views + _MAP_COST)
        if budget < 0:
            return
        yield size
        size /= _SIZE_STEP


def sweep(scene: Pyramid, templates: Mapping[int, EdgeTemplate], size: float, count: int) -> list[Start]:
    """Return up to `count` poses of each view, at this square root of its area in the scene."""
    if not templates or scene.pixels.size / 4 * (SIDE / size) ** 2 > _MOST_POSITIONS:
        return []
    pixels = smoothed(scene.resized(size / SIDE))
    height, width = pixels.shape[:2]
    if min(height, width) <= 2 * _MARGIN:
        return []
    # Rows follow each other in memory, so one margin between them serves both sides.
    margin = max(template.reach for template in templates.values()) + 1
    pitch = width + margin
    n_positions = -(-height * pitch // SWEEP_LANES) * SWEEP_LANES
    maps = np.zeros((3 * _N_DIRECTIONS // 2, height + 2 * margin + SWEEP_LANES // pitch + 2, pitch), np.int8)
    maps[:, margin : margin + height, :width] = _responses(pixels)
    to_scene = resizing(pixels.shape, scene.pixels.shape)
    # The best of more places is higher by chance alone.
    chance = 0.02 * math.log(height * width)

    starts = []
    scores, poses = np.empty((2, n_positions), np.int8)
    for view, template in templates.items():
        offsets = template.maps * maps[0].size + (template.rows + margin) * pitch + template.columns
        sweep_edges(maps.ravel(), offsets, scores, poses)
        perfect = 2 * max(offsets.shape[1], 1)
        grid = scores[: height * pitch].view(np.uint8).reshape(height, pitch)
        rows, columns = _peaks(
            grid[_MARGIN:-_MARGIN, _MARGIN : width - _MARGIN], _LEAST_SCORE * perfect, count
        )
        rows, columns = rows + _MARGIN, columns + _MARGIN
        centers = apply(to_scene, np.column_stack([columns, rows])).tolist()
        for at, center in zip((rows * pitch + columns).tolist(), centers, strict=True):
            mirrored, turn = divmod(int(poses[at]), _N_ANGLES)
            pose = Pose(similarity(complex(*center), size * _TURNS[turn], bool(mirrored)))
            starts.append(Start(view, pose, int(scores[at]) / perfect - chance))
    return starts


def _responses(pixels: np.ndarray) -> np.ndarray:
    """Return maps from −2 to 2: for each direction how luminance rises in it, then how color changes across it."""
    colors = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    along_x = cv2.Sobel(colors, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
    along_y = cv2.Sobel(colors, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)
    channels = np.ones(3, np.float32)
    x, y, xx, xy, yy = (
        (values.reshape(-1, 3) @ channels).reshape(pixels.shape[:2])
        for values in (along_x, along_y, along_x * along_x, along_x * along_y, along_y * along_y)
    )
    # The faint flank of a strong edge counts for little.
    floor = _EDGE_NOISE + 0.15 * cv2.blur(xx + yy, (5, 5))
    signed = np.stack([x, y]) / np.sqrt(x * x + y * y + 3 * floor)
    unsigned = np.stack([xx - yy, 2 * xy]) / (xx + yy + floor)
    half = _DIRECTIONS[: _N_DIRECTIONS // 2]
    rising, crossing = (
        np.rint(
            np.column_stack([turns.real, turns.imag]).astype(np.float32) * 2.2 @ field.reshape(2, -1)
        ).astype(np.int8)
        for turns, field in ((half, signed), (half**2, unsigned))
    )
    return np.concatenate([rising, -rising, crossing]).reshape(-1, *pixels.shape[:2])


def _peaks(scores: np.ndarray, threshold: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the `count` highest local maxima above a threshold."""
    rows, columns = np.nonzero(
        (scores > threshold) & (scores == cv2.dilate(scores, np.ones((5, 5), np.uint8)))
    )
    best = np.argsort(~scores[rows, columns], kind="stable")[:count]
    return rows[best], columns[best]
