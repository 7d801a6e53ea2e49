"""A known view, with the samples of it that are laid over scenes."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..backends.host import NOISE, TURNS
from .placement import centroid

#: Gaussian blurs, as shares of the side of a square with a usual view's area.
COARSE, FINE = 1 / 30, 1 / 75
#: The rings of the polar samples, in units of the root of the view's area.
RADII = np.array([0.1, 0.2, 0.3, 0.39, 0.47, 0.56, 0.68, 0.82, 1.0])

_LEAST_HOLD = 0.02  # every view of COIL has over twice as much
_N_COARSE, _N_FINE = 96, 256
_SPOKES = np.array(
    [(ring, turn) for ring in range(len(RADII)) for turn in range(0, TURNS, max(4 >> ring, 1))], np.int16
)
_SPOKE_PLACES = RADII[_SPOKES[:, 0]] * np.exp(2j * np.pi * _SPOKES[:, 1] / TURNS)
# Shares whose every beginning is evenly spread.
_SPREAD = (np.arange(_N_FINE) + 0.5) * (math.sqrt(5) - 1) / 2 % 1


@dataclass(frozen=True, eq=False)
class View:
    """Lengths are in the pixels of a scene as it is searched, at scale 1."""

    pixels: np.ndarray  # (H, W, 4) uint8 cut-out
    unit: float  # the side of one of those pixels
    area: float
    spokes: np.ndarray  # see `sweep_turns`
    coarse: np.ndarray  # points under each blur; see `refine_poses`
    fine: np.ndarray
    is_plain: bool  # its colors leave it free to slide, grow or turn, as a flat color or a stripe does

    @classmethod
    def of(cls, pixels: np.ndarray, unit: float, usual_side: float) -> "View":
        padded = cv2.copyMakeBorder(pixels, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        inside = np.ascontiguousarray(padded[..., 3])
        middle, area = centroid(inside), cv2.countNonZero(inside)
        depths = cv2.distanceTransform(inside, cv2.DIST_L2, 3)
        # In a scene, the blur carries the background this far into the object.
        deep = depths >= min(usual_side / unit / 22, 0.5 * depths.max())
        chosen = np.flatnonzero(deep)
        rows, columns = np.divmod(chosen[(_SPREAD * len(chosen)).astype(int)], deep.shape[1])
        places = np.column_stack([columns - middle.real, rows - middle.imag]) * unit
        floats = padded.astype(np.float32)
        coarse, fine = (blurred(floats, share * usual_side / unit) for share in (COARSE, FINE))

        at = middle + _SPOKE_PLACES * math.sqrt(area)
        y, x = np.rint([at.imag, at.real]).astype(int).clip(0, np.subtract(deep.shape, 1)[:, None])
        kept = deep[y, x]
        points = _points(fine, places, rows, columns, unit)
        return cls(
            pixels,
            unit,
            area * unit**2,
            np.hstack([_SPOKES[kept], np.rint(_colors(coarse, y[kept], x[kept])).astype(np.int16)]),
            _points(coarse, places[:_N_COARSE], rows[:_N_COARSE], columns[:_N_COARSE], unit),
            points,
            _hold(points, area * unit**2) < _LEAST_HOLD,
        )


def blurred(pixels: np.ndarray, sigma: float) -> np.ndarray:
    sigma = max(sigma, 0.6)
    return cv2.GaussianBlur(pixels, (2 * math.ceil(2.2 * sigma) + 1,) * 2, sigma)


def _hold(points: np.ndarray, area: float) -> float:
    """The mean squared change of color under the motion that changes it least, with slopes capped at 1."""
    x, y = points[:, :2].T[..., None] / math.sqrt(area / 6)
    dx, dy = points[:, 3::3], points[:, 4::3]
    changes = np.stack([dx, dy, x * dx + y * dy, x * dy - y * dx])
    changes = (changes / np.sqrt((dx**2 + dy**2).sum(axis=1, keepdims=True) + NOISE)).reshape(4, -1)
    return float(np.linalg.eigvalsh(changes @ changes.T)[0]) / len(points)


def _colors(smooth: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    samples = smooth.reshape(-1, 4).take(rows * smooth.shape[1] + columns, axis=0)
    return samples[..., :3] * (255 / np.maximum(samples[..., 3:], 1e-3))


def _points(
    smooth: np.ndarray, places: np.ndarray, rows: np.ndarray, columns: np.ndarray, unit: float
) -> np.ndarray:
    own, left, right, above, below = _colors(
        smooth, rows + np.array([[0], [0], [0], [-1], [1]]), columns + np.array([[0], [-1], [1], [0], [0]])
    )
    values = np.stack([own, (right - left) / (2 * unit), (below - above) / (2 * unit)], axis=2)
    return np.hstack([places, values.reshape(len(places), -1)], dtype=np.float32)
