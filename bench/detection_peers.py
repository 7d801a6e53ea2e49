"""What a user of OpenCV would write to find known objects: SIFT with RANSAC, and template matching."""

from typing import NamedTuple

import cv2
import numpy as np

import fhdgpu
from fhdgpu.detection.coco import box_iou


class PeerDetection(NamedTuple):
    """A peer's detection. The box is left, top, width and height."""

    label: object
    box: tuple
    score: float


def _suppress_overlaps(found):
    """Apply non-maximum suppression to detections, by their boxes."""
    kept = []
    for one in sorted(found, key=lambda one: -one.score):
        if all(box_iou(one.box, other.box) < 0.4 for other in kept):
            kept.append(one)
    return kept


def _gray_and_mask(view, longest):
    """Return an RGB or RGBA view in gray, cropped to its opaque part and at most `longest` pixels long."""
    mask = view[..., 3].copy() if view.shape[2] == 4 else np.full(view.shape[:2], 255, np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    gray = cv2.cvtColor(view[..., :3], cv2.COLOR_RGB2GRAY)
    both = np.dstack([gray, mask])[top : top + height, left : left + width]
    factor = longest / max(width, height)
    if factor < 1:
        both = cv2.resize(both, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    return both[..., 0].copy(), both[..., 1].copy()


class SiftDetector:
    """Matches SIFT keypoints with each view by Lowe's ratio test, then repeats RANSAC on the matches that are left."""

    MIN_INLIERS = 10
    RATIO = 0.75

    def __init__(self, views, labels):
        self._sift = cv2.SIFT.create()
        self._views = []
        for view, label in zip(views, labels, strict=True):
            gray, mask = _gray_and_mask(view, 512)
            keypoints, descriptors = self._sift.detectAndCompute(gray, mask)
            if len(keypoints) >= self.MIN_INLIERS:
                hull = cv2.convexHull(cv2.findNonZero(mask)).astype(np.float32)
                self._views.append((label, cv2.KeyPoint.convert(keypoints), descriptors, hull))

    def detect(self, scene):
        """Return the objects in an RGB scene, each scored by its number of inliers."""
        keypoints, descriptors = self._sift.detectAndCompute(cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY), None)
        if len(keypoints) < self.MIN_INLIERS:
            return []
        scene_points = cv2.KeyPoint.convert(keypoints)
        found = []
        for label, view_points, view_descriptors, hull in self._views:
            pairs = cv2.BFMatcher().knnMatch(descriptors, view_descriptors, k=2)
            good = [
                (best.trainIdx, best.queryIdx)
                for best, second in pairs
                if best.distance < self.RATIO * second.distance
            ]
            in_view, in_scene = np.array(good, int).reshape(-1, 2).T
            for polygon, n_inliers in self._instances(view_points[in_view], scene_points[in_scene], hull):
                corners = polygon.reshape(-1, 2).clip(0, scene.shape[1::-1])
                found.append(
                    PeerDetection(label, (*corners.min(axis=0), *np.ptp(corners, axis=0)), n_inliers)
                )
        return _suppress_overlaps(found)

    def _instances(self, in_view, in_scene, hull):
        """Yield the view's convex hull in the scene, and the number of inliers, for each homography that fits."""
        while len(in_view) >= self.MIN_INLIERS:
            homography, inliers = cv2.findHomography(in_view, in_scene, cv2.RANSAC, 4.0)
            if homography is None or inliers.sum() < self.MIN_INLIERS:
                return
            polygon = cv2.perspectiveTransform(hull, homography)
            frame = cv2.perspectiveTransform(cv2.boxPoints(cv2.minAreaRect(hull))[:, None], homography)
            if cv2.isContourConvex(frame) and cv2.contourArea(polygon) > 400:
                yield polygon, int(inliers.sum())
            is_left = inliers.ravel() == 0
            in_view, in_scene = in_view[is_left], in_scene[is_left]


def masked_sift(views, labels):
    """Return a `SiftDetector` whose views have their plain backgrounds masked, as fhdgpu's have."""
    masks = (np.uint8(fhdgpu.find_objects(view) > 0) * 255 for view in views)
    return SiftDetector(
        [np.dstack([view[..., :3], mask]) for view, mask in zip(views, masks, strict=True)], labels
    )


class TemplateDetector:
    """Runs `matchTemplate` by normalized correlation every 15° and every 12% of size, on 32-pixel templates."""

    MIN_CORRELATION = 0.8
    SIDE = 32

    def __init__(self, views, labels):
        self._templates = []
        for view, label in zip(views, labels, strict=True):
            gray, mask = _gray_and_mask(view, self.SIDE)
            gray[mask < 128] = gray[mask >= 128].mean()
            self._templates.append((label, gray))

    def detect(self, scene):
        """Return the objects in an RGB scene, each scored by its correlation."""
        gray = cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY)
        n_sizes = int(np.log(max(min(gray.shape) / 48, 1)) / 0.12) + 1
        found = []
        for length in np.geomspace(48, max(min(gray.shape), 49), n_sizes):
            factor = self.SIDE / length
            small = cv2.resize(gray, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
            for angle in range(0, 360, 15):
                found += self._at_angle(small, angle, factor)
        return _suppress_overlaps(sorted(found, key=lambda one: -one.score)[:3000])

    def _at_angle(self, small, angle, factor):
        """Yield the matches at one angle in a scene that was resized by `factor`. It is the scene that rotates."""
        height, width = small.shape
        rotation = cv2.getRotationMatrix2D((0, 0), angle, 1)
        corners = cv2.transform(np.float32([[[0, 0], [width, 0], [0, height], [width, height]]]), rotation)[0]
        rotation[:, 2] -= corners.min(axis=0)
        rotated = cv2.warpAffine(small, rotation, np.ceil(np.ptp(corners, axis=0)).astype(int).tolist())
        back = cv2.invertAffineTransform(rotation) / factor
        for label, template in self._templates:
            scores = cv2.matchTemplate(rotated, template, cv2.TM_CCOEFF_NORMED)
            peaks = (scores >= self.MIN_CORRELATION) & (
                scores == cv2.dilate(scores, np.ones((5, 5), np.uint8))
            )
            for top, left in np.argwhere(peaks):
                frame = np.float32([[[0, 0], [1, 0], [0, 1], [1, 1]]]) * template.shape[::-1] + (left, top)
                corners = cv2.transform(frame, back)[0]
                yield PeerDetection(
                    label, (*corners.min(axis=0), *np.ptp(corners, axis=0)), float(scores[top, left])
                )
