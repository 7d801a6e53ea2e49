"""Poses of views from SIFT keypoints.

The keypoints of all views are kept in one inverted file. A single match implies a similarity transform, because a
keypoint has a position, a diameter and an orientation. Matches whose transforms agree are clustered into one pose.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import csr_array

from ...runtime import offsets_of
from ..imaging.cutouts import Cutout
from ..imaging.pyramid import Pyramid
from ..imaging.transforms import Pose, as_complex, resize_transform, similarity, transform_points, translation
from ..ops.nearest import nearest_rows
from ..ops.pose_search import cluster_poses
from .proposal import MIN_OBJECT_SIZE, PoseLimits, Proposal

_DESCRIPTOR_BYTES = 128
_MAX_VIEW_KEYPOINTS = 500
_SCENE_KEYPOINTS_PER_PIXEL = 0.008
_CONTRAST_THRESHOLD = 0.015  # under half of OpenCV's default, so that dim scenes keep their keypoints
_VIEW_MARGIN = 6  # pixels of padding, since SIFT finds nothing next to an image's border
# SIFT doubles an image's sides before it starts. So a scene above the first number of pixels is shrunk by up to as
# much, and further if it is still above the second. Plain objects have only coarse keypoints, and need only the third.
_FULL_SIZE_PIXELS = 1_200_000
_MAX_SCENE_PIXELS = 3_000_000
_PLAIN_SCENE_PIXELS = 100_000
_MAX_EXHAUSTIVE_DESCRIPTORS = 500  # So few descriptors all go into one list.
_N_PROBED_LISTS = 4
_N_NEIGHBORS = 5
# Few objects are mirrored, so only the strongest keypoints are looked up that way.
_MAX_MIRRORED_KEYPOINTS = 1500
# How far a right match may lie from its cluster's transform in successive fits, as fractions of the object's size.
_RESIDUAL_TOLERANCES = (0.08, 0.05)
# This is (the error of a match's position / the typical skew of a pose)², both relative to its size.
_SKEW_PENALTY = 0.05
_ROOT_SIFT_SCALE = 600  # RootSIFT's greatest values are about 0.4, which this brings to the top of a byte.

# This curve brightens shadows, so that dark objects keep their share of the keypoints.
_BRIGHTENING = (255 * np.linspace(0, 1, 256) ** 0.6).astype(np.uint8)
# The columns of a mirrored patch's descriptor: the rows of SIFT's 4 × 4 grid and its 8 orientations are reversed.
_MIRRORED_COLUMNS = np.arange(_DESCRIPTOR_BYTES).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


class Keypoints(NamedTuple):
    """The SIFT keypoints of one image."""

    points: np.ndarray  # (n,) complex x + iy
    axes: np.ndarray  # (n,) complex: the magnitude is the keypoint's diameter, and the phase its orientation
    descriptors: np.ndarray  # (n, _DESCRIPTOR_BYTES) uint8 RootSIFT
    contrasts: np.ndarray  # (n,) in descending order, as a fraction of the range of gray levels


_NO_KEYPOINTS = Keypoints(
    np.zeros(0, complex), np.zeros(0, complex), np.zeros((0, _DESCRIPTOR_BYTES), np.uint8), np.zeros(0)
)


def _find_keypoints(gray: np.ndarray, mask: np.ndarray, max_count: int, transform: np.ndarray) -> Keypoints:
    """Return an image's strongest SIFT keypoints inside a mask, mapped by a transform that only scales and shifts."""
    if min(gray.shape) <= 4:
        return _NO_KEYPOINTS
    sift = cv2.SIFT.create(max_count, contrastThreshold=_CONTRAST_THRESHOLD, enable_precise_upscale=True)
    found, descriptors = sift.detectAndCompute(cv2.LUT(gray, _BRIGHTENING), mask)
    if descriptors is None or not len(found):
        return _NO_KEYPOINTS
    table = np.array([(*keypoint.pt, keypoint.size, keypoint.angle, keypoint.response) for keypoint in found])
    order = np.lexsort(-table.T)  # OpenCV's threads may give keypoints in any order.
    x, y, diameters, angles, contrasts = table[order].T
    descriptors = descriptors[order]
    root_sift = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))
    return Keypoints(
        points=as_complex(transform_points(transform, np.column_stack([x, y]))),
        axes=transform[0, 0] * diameters * np.exp(1j * np.radians(angles)),
        descriptors=cv2.convertScaleAbs(root_sift, alpha=_ROOT_SIFT_SCALE),
        contrasts=contrasts,
    )


def view_keypoints(cutout: Cutout) -> Keypoints:
    """Return a view's SIFT keypoints, in object coordinates."""
    padded = np.pad(cutout.pixels, [(_VIEW_MARGIN, _VIEW_MARGIN), (_VIEW_MARGIN, _VIEW_MARGIN), (0, 0)])
    mask = padded[..., 3].copy()
    gray = cv2.cvtColor(padded, cv2.COLOR_RGBA2GRAY)
    gray[mask == 0] = 128  # Middle gray is the nearest to whatever background a scene has.
    to_object = cutout.from_pixels @ translation(-_VIEW_MARGIN, -_VIEW_MARGIN)
    return _find_keypoints(gray, mask, _MAX_VIEW_KEYPOINTS, to_object)


def scene_keypoints(scene: Pyramid, is_detailed: bool = True) -> Keypoints:
    """Return a scene's SIFT keypoints, in its full-size pixels. A large scene is searched at a smaller size."""
    most_pixels = _MAX_SCENE_PIXELS if is_detailed else _PLAIN_SCENE_PIXELS
    n_searched = min(scene.n_pixels, max(_FULL_SIZE_PIXELS, scene.n_pixels / 4), most_pixels)
    pixels = scene.resized(math.sqrt(scene.n_pixels / n_searched))
    max_count = max(round(_SCENE_KEYPOINTS_PER_PIXEL * n_searched), 1500)
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY)
    to_scene = resize_transform(pixels.shape, scene.pixels.shape)
    return _find_keypoints(gray, pixels[..., 3].copy(), max_count, to_scene)


class KeypointMatches(NamedTuple):
    """Pairs of a scene's and a view's keypoints, sorted as `cluster_poses` needs. Each field has a value per pair."""

    groups: np.ndarray  # twice the view's id, plus 1 if the view is mirrored
    centers: np.ndarray  # with `factors`, the similarity transform that the pair implies
    factors: np.ndarray
    weights: np.ndarray  # from 0 to 1: how distinctive the match is
    scene_points: np.ndarray
    view_points: np.ndarray  # in object coordinates, after mirroring
    view_diameters: np.ndarray

    def propose(self, max_count: int) -> Iterator[Proposal]:
        """Yield up to `max_count` poses from clusters of matches, those with the most votes first."""
        if not len(self.groups):
            return
        # A cluster goes by the index of the match that leads it.
        clusters = cluster_poses(self.groups, self.centers, self.factors, self.weights)
        # SIFT gives a keypoint once for each of its strong orientations, which is no further evidence.
        # The clusters are set apart along x, by more than any scene's width.
        _, firsts = np.unique(self.scene_points + 1e5 * clusters, return_index=True)
        votes = np.bincount(clusters[firsts], self.weights[firsts])
        best = np.argsort(-votes, kind="stable")[: min(max_count, np.count_nonzero(votes))]
        in_best = np.isin(clusters, best)
        matches = KeypointMatches(*(field[in_best] for field in self))
        leaders, clusters = np.unique(clusters[in_best], return_inverse=True)

        # A cluster holds some wrong matches too, so each fit's residuals lower their weights in the next.
        fits = _fit_affine(matches, clusters, matches.weights)
        for tolerance in _RESIDUAL_TOLERANCES:
            centers, factors, skews = fits[:, clusters]
            mapped = centers + factors * matches.view_points + skews * matches.view_points.conj()
            residuals = np.abs(mapped - matches.scene_points)
            trust = 1 / (1 + (residuals / (tolerance * np.abs(matches.factors))) ** 2) ** 2
            fits = _fit_affine(matches, clusters, matches.weights * trust)

        for cluster in best.tolist():
            view, mirrored = divmod(int(self.groups[cluster]), 2)
            center, factor, skew = fits[:, leaders.searchsorted(cluster)]
            matrix = similarity(center, factor, bool(mirrored))
            matrix[:2] += similarity(0j, -skew, not mirrored)[:2]  # Negating x turns z into −z̄.
            pose = Pose(matrix)
            vote = float(votes[cluster])
            if pose.size >= MIN_OBJECT_SIZE:
                yield Proposal(view, pose, support=vote / (vote + 2))

    def votes(self, view: int, pose: Pose) -> float:
        """Return the summed weight of a view's matches that agree with a pose, with each point counted once."""
        group = 2 * view + pose.mirrored
        own = slice(*self.groups.searchsorted([group, group + 1]))
        points = self.view_points[own]
        unmirrored = np.column_stack([-points.real if pose.mirrored else points.real, points.imag])
        residuals = np.abs(as_complex(transform_points(pose.matrix, unmirrored)) - self.scene_points[own])
        agrees = residuals < _RESIDUAL_TOLERANCES[-1] * pose.size
        agrees &= np.abs(self.factors[own] - pose.factor) < 0.5 * pose.size
        _, firsts = np.unique(self.scene_points[own][agrees], return_index=True)
        return float(self.weights[own][agrees][firsts].sum())


class KeypointIndex(NamedTuple):
    """The views' keypoints in an inverted file, which lists each under the k-means center nearest its descriptor."""

    centers: np.ndarray  # (lists, _DESCRIPTOR_BYTES) uint8
    starts: np.ndarray  # (lists + 1,) int64: where each list begins in the arrays below
    views: np.ndarray  # (keypoints,) int32 ids
    points: np.ndarray  # This and the next two are as in `Keypoints`.
    axes: np.ndarray
    descriptors: np.ndarray

    @classmethod
    def of(cls, by_view: Mapping[int, Keypoints]) -> "KeypointIndex":
        """Build the index from the keypoints of views, which are given by id."""
        points, axes, descriptors, _ = map(np.concatenate, zip(_NO_KEYPOINTS, *by_view.values(), strict=True))
        counts = [len(keypoints.points) for keypoints in by_view.values()]
        views = np.repeat(np.array(list(by_view), np.int32), counts)
        centers = _train_centers(descriptors)
        lists = nearest_rows(descriptors, centers, 1)[1][:, 0]
        order = np.argsort(lists, kind="stable")
        return cls(
            centers,
            offsets_of(np.bincount(lists, minlength=len(centers))),
            views[order],
            points[order].astype(np.complex64),
            axes[order].astype(np.complex64),
            descriptors[order],
        )

    def search(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the (queries, count) L1 distances and rows of the nearest descriptors in each query's nearest lists.

        Where those lists hold too few descriptors, the row is −1.
        """
        _, probes = nearest_rows(queries, self.centers, _N_PROBED_LISTS)
        distances = np.full((*probes.shape, count), 255 * _DESCRIPTOR_BYTES)
        rows = np.full(distances.shape, -1)
        for number, (start, stop) in enumerate(pairwise(self.starts.tolist())):
            visitors, ranks = np.divmod(np.flatnonzero(probes == number), probes.shape[1])
            found_distances, found = nearest_rows(queries[visitors], self.descriptors[start:stop], count)
            distances[visitors, ranks, : found.shape[1]] = found_distances
            rows[visitors, ranks, : found.shape[1]] = start + found
        shape = len(queries), probes.shape[1] * count
        distances, rows = distances.reshape(shape), rows.reshape(shape)
        best = np.argsort(distances, kind="stable")[:, :count]
        return np.take_along_axis(distances, best, 1), np.take_along_axis(rows, best, 1)

    def match(self, scene: Keypoints, view_sizes: np.ndarray, limits: PoseLimits) -> KeypointMatches:
        """Match each keypoint of the scene, as it is and mirrored, with its nearest neighbors in the views.

        Matches are left out if the pose that they imply is beyond the limits. `view_sizes` is the catalog's `sizes`.
        """
        queries = scene.descriptors
        if limits.mirror:
            queries = np.concatenate([queries, queries[:_MAX_MIRRORED_KEYPOINTS, _MIRRORED_COLUMNS]])
        distances, rows = self.search(queries, 2 * _N_NEIGHBORS)

        # This is a soft ratio test. The farthest neighbor found stands for the distance that chance gives.
        chance = np.where(rows >= 0, distances, 0).max(axis=1, keepdims=True)
        weights = np.minimum(2.5 * (1 - distances[:, :_N_NEIGHBORS] / np.maximum(chance, 1)), 1)
        matched_queries, ranks = np.nonzero(weights > 0.1)
        rows = rows[matched_queries, ranks]
        weights = weights[matched_queries, ranks]
        mirrored, scene_rows = np.divmod(matched_queries, len(scene.points))

        view_points = np.where(mirrored, -self.points[rows].conj(), self.points[rows]).astype(complex)
        view_axes = np.where(mirrored, -self.axes[rows].conj(), self.axes[rows]).astype(complex)
        scene_points = scene.points[scene_rows]
        factors = scene.axes[scene_rows] / view_axes
        centers = scene_points - factors * view_points
        groups = 2 * self.views[rows].astype(np.int64) + mirrored

        sizes = np.abs(factors)
        is_allowed = limits.allows_scale(sizes / view_sizes[self.views[rows]]) & limits.allows_factor(factors)
        order = np.lexsort([centers.real, groups])
        order = order[(is_allowed & (sizes >= MIN_OBJECT_SIZE))[order]]
        fields = (groups, centers, factors, weights, scene_points, view_points, np.abs(view_axes))
        return KeypointMatches(*(field[order] for field in fields))


def _fit_affine(matches: KeypointMatches, clusters: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit an affine transform to each cluster's matches by weighted least squares, with a ridge penalty on the skew.

    Return the (3, clusters) complex centers, factors and skews of the transforms z ↦ center + factor · z + skew · z̄.
    The residuals cover the keypoints' axes as well as their positions, so even one match determines a similarity.
    Only many matches that are spread over the object outweigh the penalty, and so recover its slant.
    """
    ones = np.ones(len(clusters))
    terms = np.column_stack([ones, matches.view_points, matches.view_points.conj(), matches.scene_points])
    # These are each match's 3 × 3 normal equations, with their targets as a fourth column. In the factor's, a
    # keypoint's axis acts as one more offset, whose length is the keypoint's diameter.
    equations = terms[:, :3, None].conj() * terms[:, None]
    equations[:, 1, 1::2] += matches.view_diameters[:, None] ** 2 * np.column_stack([ones, matches.factors])
    summation = csr_array((weights, (clusters, np.arange(len(clusters)))))
    sums = (summation @ equations.reshape(-1, 12)).reshape(-1, 3, 4)
    return np.linalg.solve(sums[..., :3] + np.diag([0, 0, _SKEW_PENALTY]), sums[..., 3:])[..., 0].T


def _train_centers(descriptors: np.ndarray) -> np.ndarray:
    """Return the centers of the inverted file's lists, from five steps of k-means on a sample of the descriptors."""
    if len(descriptors) <= _MAX_EXHAUSTIVE_DESCRIPTORS:
        return np.zeros((1, _DESCRIPTOR_BYTES), np.uint8)
    n_lists = math.isqrt(len(descriptors)) // 2
    sample = descriptors[np.random.default_rng(0).permutation(len(descriptors))[: 60 * n_lists]]
    centers = sample[:n_lists].copy()
    for _ in range(5):
        lists = nearest_rows(sample, centers, 1)[1][:, 0]
        for number in np.unique(lists):
            centers[number] = sample[lists == number].mean(axis=0).round()
    return centers
