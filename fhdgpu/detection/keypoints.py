"""Poses of views from SIFT keypoints: one index over all views, and a clustering of the poses that matches imply."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from ..backends import offsets_of
from ..backends.host import DESCRIPTOR_BYTES, cluster_poses, nearest_descriptors
from .cutouts import Cutout
from .pyramid import Pyramid
from .transforms import Pose, apply, resizing, similarity

_VIEW_KEYPOINTS = 250
_SCENE_KEYPOINTS_PER_PIXEL = 0.015
_CONTRAST = 0.015  # under half of OpenCV's default, so that dim scenes keep their keypoints
_VIEW_MARGIN = 6
# SIFT doubles an image before it starts. Scenes between these pixel counts are shrunk by up to as much.
_FULL_SIZE_PIXELS, _MOST_PIXELS = 400_000, 3_000_000
_ONE_LIST = 2000  # descriptors; so few are all compared
_PROBES = 4
_NEIGHBORS = 5
_LEAST_SIZE = 16  # the square root of an object's area in the scene
_USUAL_MISS = 0.05  # of an object's size: how far a right match lies from a similarity, under slant
_ROOT_SCALE = 600  # the root of a descriptor's greatest share is about 0.4

# Mirroring a patch reverses the rows of SIFT's 4 × 4 grid, and the order of its 8 orientations.
_MIRRORED = np.arange(DESCRIPTOR_BYTES).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


class Keypoints(NamedTuple):
    places: np.ndarray  # (n,) complex x + iy
    arrows: np.ndarray  # (n,) complex: each one's diameter and direction
    descriptors: np.ndarray  # (n, DESCRIPTOR_BYTES) uint8 RootSIFT


_NO_KEYPOINTS = Keypoints(
    np.zeros(0, complex), np.zeros(0, complex), np.zeros((0, DESCRIPTOR_BYTES), np.uint8)
)


class Start(NamedTuple):
    """A pose of a view that is worth verifying."""

    view: int
    pose: Pose
    support: float = 0.0  # from 0 to 1: how sure its source is already


def _sift(gray: np.ndarray, mask: np.ndarray, most: int, transform: np.ndarray) -> Keypoints:
    """Return an image's strongest keypoints, moved by a transform that only scales and shifts."""
    sift = cv2.SIFT.create(most, contrastThreshold=_CONTRAST, enable_precise_upscale=True)
    found, descriptors = sift.detectAndCompute(gray, mask) if min(gray.shape) > 4 else ((), None)
    if descriptors is None or not len(found):
        return _NO_KEYPOINTS
    table = np.array([(*keypoint.pt, keypoint.size, keypoint.angle) for keypoint in found])
    # OpenCV's threads may give them in any order.
    order = np.lexsort(table.T)
    table, descriptors = table[order], descriptors[order]
    roots = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))
    return Keypoints(
        apply(transform, table[:, :2]) @ np.array([1, 1j]),
        transform[0, 0] * table[:, 2] * np.exp(1j * np.radians(table[:, 3])),
        cv2.convertScaleAbs(roots, alpha=_ROOT_SCALE),
    )


def view_keypoints(cutout: Cutout) -> Keypoints:
    """Return a view's keypoints, in object coordinates."""
    padded = np.pad(cutout.pixels, [(_VIEW_MARGIN, _VIEW_MARGIN), (_VIEW_MARGIN, _VIEW_MARGIN), (0, 0)])
    inside = padded[..., 3].copy()
    gray = cv2.cvtColor(padded, cv2.COLOR_RGBA2GRAY)
    gray[inside == 0] = 128
    unpadded = similarity(-complex(_VIEW_MARGIN, _VIEW_MARGIN), 1)
    return _sift(gray, inside, _VIEW_KEYPOINTS, cutout.from_pixels @ unpadded)


def scene_keypoints(scene: Pyramid) -> Keypoints:
    """Return a scene's keypoints, in its pixels."""
    n_pixels = scene.pixels.size // 4
    wanted = min(n_pixels, max(_FULL_SIZE_PIXELS, n_pixels / 4), _MOST_PIXELS)
    pixels = scene.resized(math.sqrt(n_pixels / wanted))
    most = max(round(_SCENE_KEYPOINTS_PER_PIXEL * wanted), 500)
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY)
    return _sift(gray, pixels[..., 3].copy(), most, resizing(pixels.shape, scene.pixels.shape))


class KeypointIndex(NamedTuple):
    """The views' keypoints in an inverted file: each is listed under the nearest of some centers."""

    centers: np.ndarray  # (lists, DESCRIPTOR_BYTES) float32
    starts: np.ndarray  # (lists + 1,) int64: where each list begins
    views: np.ndarray  # (keypoints,) int32
    places: np.ndarray
    arrows: np.ndarray
    descriptors: np.ndarray

    @classmethod
    def of(cls, keypoints: Mapping[int, Keypoints]) -> "KeypointIndex":
        """Return the index of the keypoints of views, which are given by id."""
        places, arrows, descriptors = map(
            np.concatenate, zip(_NO_KEYPOINTS, *keypoints.values(), strict=True)
        )
        owners = np.repeat(
            np.array(list(keypoints), np.int32), [len(own.places) for own in keypoints.values()]
        )
        centers = _centers_of(descriptors)
        lists = _nearest_centers(descriptors, centers, 1)[:, 0]
        order = np.argsort(lists, kind="stable")
        return cls(
            centers,
            offsets_of(np.bincount(lists, minlength=len(centers))),
            owners[order],
            places[order].astype(np.complex64),
            arrows[order].astype(np.complex64),
            descriptors[order],
        )

    def propose(self, scene: Keypoints, count: int) -> list[Start]:
        """Return up to `count` poses, those that the most distinctive matches agree on first."""
        if not len(scene.places) or not len(self.views):
            return []
        matches = self._matches(scene)
        if not len(matches.groups):
            return []
        leaders = cluster_poses(matches.groups, matches.centers, matches.factors, matches.weights)
        # SIFT gives a keypoint several times if it has several directions, which is no further evidence.
        votes = np.bincount(leaders, matches.weights * _first_at_its_place(leaders, matches.places))
        best = np.argsort(-votes, kind="stable")[: min(count, np.count_nonzero(votes))]
        centers, factors = _fit_similarities(matches, leaders)
        # A cluster holds some wrong matches too, which lose their weight in a second fit.
        misses = np.abs(centers[leaders] + factors[leaders] * matches.own_places - matches.places)
        trust = 1 / (1 + (misses / (_USUAL_MISS * np.abs(matches.factors))) ** 2) ** 2
        centers, factors = _fit_similarities(matches._replace(weights=matches.weights * trust), leaders)
        return [
            Start(group // 2, Pose(similarity(center, factor, bool(group % 2))), vote / (vote + 2))
            for group, center, factor, vote in zip(
                matches.groups[best].tolist(),
                centers[best].tolist(),
                factors[best].tolist(),
                votes[best].tolist(),
                strict=True,
            )
            if abs(factor) >= _LEAST_SIZE
        ]

    def _matches(self, scene: Keypoints) -> "_Matches":
        """Match each keypoint of the scene, as it is and mirrored, with its nearest in the views."""
        queries = np.concatenate([scene.descriptors, scene.descriptors[:, _MIRRORED]])
        probes = _nearest_centers(queries, self.centers, _PROBES)
        rows, distances = nearest_descriptors(queries, probes, self.descriptors, self.starts, 2 * _NEIGHBORS)
        # A match counts as far as it is nearer than the last neighbor, which stands for chance.
        chance = np.where(rows >= 0, distances, 0).max(axis=1, keepdims=True)
        weights = np.minimum(2.5 * (1 - distances[:, :_NEIGHBORS] / np.maximum(chance, 1)), 1)
        asked, ranks = np.nonzero(weights > 0.1)
        rows, weights = rows[asked, ranks], weights[asked, ranks]
        mirrored, asked = np.divmod(asked, len(scene.places))

        own_places = np.where(mirrored, -self.places[rows].conj(), self.places[rows]).astype(complex)
        own_arrows = np.where(mirrored, -self.arrows[rows].conj(), self.arrows[rows]).astype(complex)
        factors = scene.arrows[asked] / own_arrows
        centers = scene.places[asked] - factors * own_places
        groups = 2 * self.views[rows].astype(np.int64) + mirrored
        order = np.lexsort([centers.real, groups])
        order = order[np.abs(factors[order]) >= _LEAST_SIZE]
        columns = groups, centers, factors, weights, scene.places[asked], own_places, np.abs(own_arrows)
        return _Matches(*(column[order] for column in columns))


class _Matches(NamedTuple):
    """Pairs of keypoints, each with the similarity that it implies, in the order that `cluster_poses` takes."""

    groups: np.ndarray  # twice the view, plus 1 if it is mirrored
    centers: np.ndarray
    factors: np.ndarray
    weights: np.ndarray
    places: np.ndarray  # in the scene
    own_places: np.ndarray  # in the view, after mirroring
    own_diameters: np.ndarray


def _first_at_its_place(leaders: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return which matches are the first of their cluster at their place in the scene."""
    spots = np.unique(places, return_inverse=True)[1]
    is_first = np.zeros(len(leaders), bool)
    is_first[np.unique(spots * len(leaders) + leaders, return_index=True)[1]] = True
    return is_first


def _fit_similarities(matches: _Matches, leaders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cluster's center and factor by its leader, from least squares over places, sizes and directions."""

    def totals(values: np.ndarray) -> np.ndarray:
        weighted = matches.weights * values
        return np.bincount(leaders, weighted.real) + 1j * np.bincount(leaders, weighted.imag)

    weights = np.maximum(np.bincount(leaders, matches.weights), 1e-30)
    own_means = totals(matches.own_places) / weights
    means = totals(matches.places) / weights
    own = matches.own_places - own_means[leaders]
    levers = matches.own_diameters**2
    products = totals(own.conj() * (matches.places - means[leaders]) + levers * matches.factors)
    factors = products / np.maximum(totals(np.abs(own) ** 2 + levers).real, 1e-30)
    return means - factors * own_means, factors


def _nearest_centers(descriptors: np.ndarray, centers: np.ndarray, count: int) -> np.ndarray:
    """Return the (descriptors, count) nearest centers, or all if there are fewer."""
    nearest = np.empty((len(descriptors), min(count, len(centers))), np.int64)
    halves = (centers**2).sum(axis=1) / 2
    for first in range(0, len(descriptors), 1024):
        closeness = descriptors[first : first + 1024].astype(np.float32) @ centers.T - halves
        for column in nearest[first : first + 1024].T:
            column[:] = closeness.argmax(axis=1)
            closeness[np.arange(len(column)), column] = -np.inf
    return nearest


def _centers_of(descriptors: np.ndarray) -> np.ndarray:
    """Return the lists' centers, from a few steps of k-means on a sample."""
    if len(descriptors) <= _ONE_LIST:
        return np.zeros((1, DESCRIPTOR_BYTES), np.float32)
    count = math.isqrt(len(descriptors)) // 2
    sample = descriptors[np.random.default_rng(0).permutation(len(descriptors))[: 60 * count]]
    centers = sample[:count].astype(np.float32)
    for _ in range(5):
        lists = _nearest_centers(sample, centers, 1)[:, 0]
        for number in np.unique(lists):
            centers[number] = sample[lists == number].mean(axis=0)
    return centers
