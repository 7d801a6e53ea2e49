"""Confirming and refining a pose by a view's *landmarks*: small patches around its corners, such as its lettering's.

Plain areas and straight edges match much by chance, and landmarks do not. Each is looked for on its own near its place,
so they also confirm one face of a box, or a solid object that is seen from a little beside its view.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..imaging.pyramid import Pyramid
from ..imaging.renderings import Rendering
from ..imaging.templates import GENERATORS, jacobians
from ..imaging.transforms import Pose, translation

_MAX_LANDMARKS = 48
MIN_FIXING_LANDMARKS = 10  # that are found, for them to decide the pose
_SIDE = 11  # of a patch, in pixels
_REACH = 3  # A landmark is looked for up to this many pixels from its place.
_N_SHIFTS = 2 * _REACH + 1
_NOISE = 2.0  # gray levels
# A landmark counts as found, and as matching closely, by a degree that rises from 0 to 1 between these correlations.
_FOUND_CORRELATIONS = (0.6, 0.9)
_CLOSE_CORRELATIONS = (0.8, 0.95)
_CONVERGED_SHIFT = 0.25  # pixels, on average
_STIFFNESS = 0.03  # how strongly a pose resists change, against one landmark's pull


class LandmarkMatch(NamedTuple):
    """How many of a view's landmarks a scene shows, and in which pose."""

    pose: Pose
    n_found: float = 0.0  # a soft count
    n_close: float = 0.0  # likewise, of those that match more closely than chance does


class Landmarks(NamedTuple):
    """A view's landmarks at one resolution."""

    size: int  # This and the next two are those of the view's `Rendering`.
    shape: tuple[int, ...]
    from_pixels: np.ndarray
    rows: np.ndarray  # of the patches' middles
    columns: np.ndarray
    patches: np.ndarray  # (landmarks, 1, pixels): gray levels with a mean of 0 and a norm of about 1
    motions: np.ndarray  # (landmarks, 2, generators): how far each generator moves a landmark along x and y

    @classmethod
    def of(cls, rendering: Rendering) -> "Landmarks":
        """Choose the strongest Shi-Tomasi corners whose patches lie inside the object."""
        gray = cv2.cvtColor(rendering.colors, cv2.COLOR_RGB2GRAY)
        square = np.ones((_SIDE - 2, _SIDE - 2), np.uint8)
        deep = cv2.erode(rendering.inside.view(np.uint8), square, borderValue=0)
        corners = cv2.goodFeaturesToTrack(gray, _MAX_LANDMARKS, 0.01, _SIDE / 2, mask=deep, blockSize=7)
        columns, rows = np.reshape([] if corners is None else corners, (-1, 2)).astype(int).T
        patches = sliding_window_view(np.pad(gray, _SIDE // 2), (_SIDE, _SIDE))[rows, columns]
        patches = (patches - patches.mean(axis=(1, 2), keepdims=True)).reshape(-1, 1, _SIDE**2)
        patches /= np.sqrt((patches**2).sum(axis=2, keepdims=True) + (_NOISE * _SIDE) ** 2)
        motions = jacobians(rendering.coordinates(rows, columns))
        return cls(rendering.size, gray.shape, rendering.from_pixels, rows, columns, patches, motions)

    def follow(self, scene: Pyramid, pose: Pose) -> LandmarkMatch:
        """Look for the landmarks near where a pose puts them, and move the pose after them while it keeps them."""
        best = LandmarkMatch(pose)
        for _ in range(3 if len(self.rows) else 0):
            correlations, shifts = self._search(scene, pose)
            degrees = np.interp(correlations, _FOUND_CORRELATIONS, (0, 1))
            found = float(degrees.sum())
            if found <= 0.97 * best.n_found:
                break
            best = LandmarkMatch(
                pose, found, float(np.interp(correlations, _CLOSE_CORRELATIONS, (0, 1)).sum())
            )
            if found < MIN_FIXING_LANDMARKS / 2 or degrees @ np.hypot(*shifts.T) < _CONVERGED_SHIFT * found:
                break
            pose = self._moved(pose, shifts, degrees)
        return best

    def _search(self, scene: Pyramid, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """Return each landmark's best correlation, or 0 if it is beyond the scene, and its shift in pixels."""
        level = scene.level(pose.size / self.size)
        margin = _SIDE // 2 + _REACH
        to_level = level.from_scene @ pose.matrix @ self.from_pixels @ translation(-margin, -margin)
        height, width = np.add(self.shape, 2 * margin)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        rectified = cv2.warpPerspective(level.pixels, to_level, (width, height), flags=flags)
        gray = cv2.cvtColor(rectified, cv2.COLOR_RGBA2GRAY).astype(np.float32)

        # These are (landmarks, pixels, shifts): the scene's patch at every shift of every landmark.
        windows = sliding_window_view(gray, (_SIDE + 2 * _REACH,) * 2)[self.rows, self.columns]
        shifted = sliding_window_view(windows, (_N_SHIFTS,) * 2, axis=(1, 2)).reshape(
            len(windows), _SIDE**2, -1
        )
        means = np.full(_SIDE**2, _SIDE**-2, np.float32) @ shifted
        energies = np.einsum("lps,lps->ls", shifted, shifted) - _SIDE**2 * (means**2 - _NOISE**2)
        correlations = (self.patches @ shifted)[:, 0] / np.sqrt(energies)

        # A mean over the shifts near the peak gives a fraction of a pixel.
        peaks = correlations.max(axis=1)
        weights = np.exp(30 * (correlations - peaks[:, None]))
        offsets = np.indices((_N_SHIFTS, _N_SHIFTS))[::-1].reshape(2, -1).T - _REACH
        shifts = weights @ offsets / weights.sum(axis=1, keepdims=True)
        return peaks * (rectified[self.rows + margin, self.columns + margin, 3] > 127), shifts

    def _moved(self, pose: Pose, shifts: np.ndarray, degrees: np.ndarray) -> Pose:
        """Return the pose that best explains the landmarks' shifts, by iteratively reweighted ridge regression."""
        motions = self.motions.reshape(-1, len(GENERATORS))
        weights = degrees
        for _ in range(3):
            weighted = motions.T * weights.repeat(2)
            change = np.linalg.solve(
                weighted @ motions + _STIFFNESS * np.eye(len(GENERATORS)), weighted @ shifts.ravel()
            )
            weights = degrees / (1 + ((self.motions @ change - shifts) ** 2).sum(axis=1))
        matrix = pose.matrix + pose.matrix @ np.tensordot(change / self.size, GENERATORS, 1)
        return Pose(matrix / matrix[2, 2])
