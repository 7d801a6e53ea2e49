"""Finding the views and the rough poses whose raw colors and silhouettes best match a group of regions.

Both are sampled on rings around their centers, so one FFT along the rings tries all rotations.
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy import fft

from ..imaging.drawing import LocalMask
from ..imaging.pyramid import MAX_SAMPLED_SIDE, Pyramid, interpolate
from ..imaging.renderings import Rendering
from ..imaging.transforms import Pose, similarity, transform_points, translation
from ..proposals.proposal import Proposal

#: The square root of an object's area in the images from which its rings are sampled, in pixels.
RINGS_SIZE = 24

_ROTATIONS = np.exp(2j * np.pi * np.arange(32) / 32)
_RADII = np.array([0.1, 0.2, 0.3, 0.39, 0.47, 0.56, 0.68, 0.82, 1.0])
_RINGS = np.outer(_ROTATIONS, _RADII)  # points x + iy in object coordinates
# Mirroring the scene's rings has the effect of mirroring every view.
_BOTH_RINGS = np.stack([_RINGS, -_RINGS.conj()], axis=1)[:, :, None]  # (rotations, 2, 1, rings)
_RING_WEIGHTS = np.minimum(_RADII / 0.3, 1)  # Samples on a short ring repeat each other.
_COLOR_FREQUENCIES = np.kron(2 * np.pi / np.array([300, 120]), np.eye(3)).astype(np.float32)
_SILHOUETTE_WEIGHT = 0.25  # against the colors' 0.75

# A group may lack a part of its object, or hold some background. So these guesses of the object's center and size
# are tried. Each is a shift x + iy from the group's centroid and a size, in units of the group's own size.
_HEXAGON = np.exp(2j * np.pi * np.arange(6) / 6)
_SHIFTS = np.concatenate([[0, 0, 0], 0.08 * _HEXAGON, 0.12j * _HEXAGON, 0.24 * _HEXAGON])
_SIZES = np.repeat([1, 0.9, 1.12, 1, 1.14, 1.3], [1, 1, 1, 6, 6, 6])


def view_rings(rendering: Rendering) -> np.ndarray:
    """Return the (rotations, values) spectra of a view, weighted so that a perfect match with a group gives 1."""
    to_pixels = np.linalg.inv(rendering.from_pixels)
    is_inside = _sample(rendering.inside.view(np.uint8), to_pixels, _RINGS, outside=0)
    weights = is_inside * _RING_WEIGHTS
    weights *= (1 - _SILHOUETTE_WEIGHT) / (max(weights.sum(), 1) * _COLOR_FREQUENCIES.shape[1])
    waves = _color_waves(_sample(rendering.colors, to_pixels, _RINGS)) * weights[..., None]
    silhouette = _sample(rendering.alpha, to_pixels, _RINGS, outside=0) / 127.5 - 1
    return _spectra(waves, silhouette * _SILHOUETTE_WEIGHT / _RINGS.size).conj()


def group_rings(scene: Pyramid, group: LocalMask) -> np.ndarray:
    """Return the (rotations, 2 * guesses, values) spectra of a group under each guess, as it is and then mirrored."""
    size = math.sqrt(np.count_nonzero(group.mask))
    points = group.center + size * (_SHIFTS[:, None] + _SIZES[:, None] * _BOTH_RINGS)
    points = points.reshape(len(_ROTATIONS), -1, len(_RADII))
    level = scene.level(size / RINGS_SIZE)
    rows, columns = group.window
    mask = group.mask[:MAX_SAMPLED_SIDE, :MAX_SAMPLED_SIDE].view(np.uint8)
    is_inside = _sample(mask, translation(-columns.start, -rows.start), points, outside=0)
    return _spectra(_color_waves(_sample(level.pixels, level.from_scene, points)), 2.0 * is_inside - 1)


def align(
    group: LocalMask, rings: np.ndarray, views: Mapping[int, np.ndarray], mirror: bool
) -> list[Proposal]:
    """Return each view's best pose on a group, best first, given their spectra. The support is their correlation."""
    products = rings[:, : (1 + mirror) * len(_SIZES)] @ np.stack(list(views.values()), axis=2)
    correlations = fft.ifft(products, axis=0).real.reshape(-1, len(views))
    center = group.center
    size = math.sqrt(np.count_nonzero(group.mask))
    proposals = []
    for column in np.argsort(-correlations.max(axis=0), kind="stable")[:3]:
        best = correlations[:, column].argmax()
        turns, mirrored, guess = np.unravel_index(best, (len(_ROTATIONS), 1 + mirror, len(_SIZES)))
        factor = size * _SIZES[guess] * _ROTATIONS[-turns if mirrored else turns]
        pose = Pose(similarity(center + size * _SHIFTS[guess], factor, bool(mirrored)))
        proposals.append(Proposal(list(views)[column], pose, float(correlations[best, column])))
    return proposals


def _sample(
    image: np.ndarray, transform: np.ndarray, points: np.ndarray, outside: float | None = None
) -> np.ndarray:
    """Return an image's values where a transform puts an array of x + iy. `outside` is as for `interpolate`."""
    positions = transform_points(transform, points.reshape(-1, 1).view(float)).astype(np.float32)
    return interpolate(image, positions[None], outside).reshape(*points.shape, *image.shape[2:])


def _color_waves(colors: np.ndarray) -> np.ndarray:
    """Return each channel c of colors as waves exp(iωc).

    The product of two colors' waves is greatest if they are equal, and is bounded however much they differ, so a
    hidden part costs little.
    """
    phases = colors[..., :3] @ _COLOR_FREQUENCIES
    return np.cos(phases) + 1j * np.sin(phases)


def _spectra(waves: np.ndarray, silhouette: np.ndarray) -> np.ndarray:
    """Return the spectra along the first axis of color waves and silhouette values, with all rings in the last."""
    values = np.concatenate(
        [waves.reshape(*silhouette.shape[:-1], -1), silhouette], axis=-1, dtype=np.complex64
    )
    return fft.fft(values, axis=0)
