"""Synthetic scenes with their ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from fhdgpu.detection.database.distortions import far_end, through_jpeg
from fhdgpu.detection.imaging.drawing import Window, centroid, warp
from fhdgpu.detection.imaging.transforms import rotation, similarity, translation
from tests.detection.camera import Camera

_TRIES = 200


@dataclass(frozen=True)
class SimilarityPose:
    """The pose of a view that is mirrored left to right if `mirrored`, then rotated, scaled and moved."""

    center: complex  # x + iy of the view's centroid in the scene
    angle: float = 0.0  # degrees, counter-clockwise
    scale: float = 1.0
    mirrored: bool = False


def draw(
    cutout: np.ndarray, pose: SimilarityPose, margin: int = 1, interpolation: int = cv2.INTER_LINEAR
) -> tuple[Window, np.ndarray]:
    """Return the window that an RGBA cut-out takes in a pose, with a margin, and its pixels there."""
    middle = centroid(cutout[..., 3])
    to_scene = similarity(pose.center, pose.scale * rotation(pose.angle), pose.mirrored)
    to_scene = to_scene @ translation(-middle.real, -middle.imag)
    rows, columns = (
        slice(one.start + 1 - margin, one.stop - 1 + margin) for one in warp(cutout, to_scene, None)[0]
    )
    into_window = translation(-columns.start, -rows.start) @ to_scene
    size = columns.stop - columns.start, rows.stop - rows.start
    return (rows, columns), cv2.warpPerspective(cutout, into_window, size, flags=interpolation)


@dataclass(frozen=True, eq=False)
class SceneObject:
    """One object that was drawn into a scene."""

    label: Any
    view: int
    mask: np.ndarray  # (H, W) bool: its visible pixels
    pose: SimilarityPose  # before any camera


def simple_background(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Return an RGB image of one random color, with broad variations of shade and a fine grain."""
    swells = cv2.resize(rng.normal(0, 1, (3, 4, 3)), shape[::-1], interpolation=cv2.INTER_CUBIC)
    shades = rng.uniform(50, 210, 3) + 12 * swells + 12 * swells[..., :1]
    return (shades + rng.normal(0, 2, (*shape, 1))).clip(0, 255).astype(np.uint8)


def photograph_background(
    rng: np.random.Generator, shape: tuple[int, int], photograph: np.ndarray
) -> np.ndarray:
    """Return a random crop of at least two thirds of a photograph's width, as an RGB image of this shape."""
    image = Image.fromarray(photograph).convert("RGB")
    size = np.array(image.size) * rng.uniform(2 / 3, 1)
    corner = (image.size - size) * rng.random(2)
    return np.array(ImageOps.fit(image.crop((*corner, *(corner + size))), shape[::-1]))


def make_scene(
    views: Sequence[np.ndarray],
    labels: Sequence[Any],
    seed: Any,
    *,
    n_objects: int = 7,
    shape: tuple[int, int] = (480, 640),
    photograph: np.ndarray | None = None,
    hidden: float = 0.0,
    may_mirror: bool = True,
    scales: tuple[float, float] = (0.7, 1.3),
    interpolation: int = cv2.INTER_LINEAR,
    camera: Camera | None = None,
    quality: int | None = None,
) -> tuple[np.ndarray, list[SceneObject]]:
    """Return an RGB scene of random views at any angle, half of them mirrored, and the list of its objects.

    Objects may touch, but do not overlap; one that finds no room is left out.

    Parameters
    ----------
    views : list of (H, W, 4) uint8
        Cut-outs: RGB and 255 inside, zeros outside.
    labels : list
        Each view's class label.
    seed : int or list of int
    n_objects, shape, scales
        How many objects are drawn, the scene's height and width, and the range of the objects' scales.
    photograph : array, optional
        The background; a simple, non-uniform one by default.
    hidden : float
        The fraction of each object, beyond a straight line, that a card of a random color covers.
    may_mirror : bool
        If false, no view is mirrored.
    interpolation : int
        One of OpenCV's.
    camera : Camera, optional
        Photograph the finished scene with slant, colored light, shading, blur or noise.
    quality : int, optional
        Pass the scene through JPEG at this quality.
    """
    if not 0 <= hidden < 1:
        raise ValueError(f"hidden must be at least 0 and less than 1, not {hidden!r}.")
    rng = np.random.default_rng(seed)
    scene = (
        simple_background(rng, shape) if photograph is None else photograph_background(rng, shape, photograph)
    )
    taken = np.zeros(shape, bool)
    truth = []
    for view in rng.integers(len(views), size=n_objects).tolist():
        pose = rng.uniform(0, 360), rng.uniform(*scales), bool(rng.integers(2)) and may_mirror
        window, drawn = draw(views[view], SimilarityPose(0j, *pose), margin=4, interpolation=interpolation)
        inside = drawn[..., 3] > 127
        card = np.zeros_like(inside)
        if hidden:
            card = far_end(inside, hidden, rng.uniform(0, 2 * np.pi))
            card |= (cv2.dilate(card.view(np.uint8), np.ones((9, 9), np.uint8)) > 0) & ~inside
        room = _find_room(rng, taken, inside | card)
        if room is None:
            continue
        taken[room] |= inside | card
        scene[room] = (scene[room] * (1 - drawn[..., 3:] / 255) + drawn[..., :3] + 0.5).clip(0, 255)
        scene[room][card] = rng.integers(256, size=3)
        mask = np.zeros(shape, bool)
        mask[room] = inside & ~card
        center = complex(room[1].start - window[1].start, room[0].start - window[0].start)
        truth.append(SceneObject(labels[view], view, mask, SimilarityPose(center, *pose)))
    if camera is not None:
        scene = camera.photograph(scene, rng)
        truth = [replace(one, mask=camera.project(one.mask * np.uint8(255)) > 127) for one in truth]
    return scene if quality is None else through_jpeg(scene, quality), truth


def _find_room(rng: np.random.Generator, taken: np.ndarray, mask: np.ndarray) -> Window | None:
    """Return a random window in which a mask covers no taken pixel, or None if none of the tries finds one."""
    spare = np.subtract(taken.shape, mask.shape)
    if spare.min() < 0:
        return None
    for top, left in rng.integers(spare + 1, size=(_TRIES, 2)).tolist():
        window = slice(top, top + mask.shape[0]), slice(left, left + mask.shape[1])
        if not (taken[window] & mask).any():
            return window
    return None
