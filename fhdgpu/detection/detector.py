"""The `Detector` estimator, which learns views of objects and finds them in scenes."""

import copy
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from ..descriptors import Compass, Estimator
from ..images import ImageList, Masked, load_argument, pack, template_of
from ..images.ops.resample import resample
from ..inputs import Inputs
from ..labels import image_labels, labels_of, store_labels
from ..parameters import check_range
from ..runtime import as_array, convert_like, gpu_of, on_gpu_of_arguments, to_host, use_device
from ..runtime.linear_algebra import blas_threads
from ..store import Store, as_store, is_store
from .database.learning import LearnedViews, learn_files, learn_images, learn_store
from .imaging.drawing import warp_mask
from .imaging.transforms import transform_points, translation
from .limits import Limits, checked_numbers, region_window
from .masks import visible_mask
from .proposals.proposal import PoseLimits
from .region_search import RegionSearch
from .results import Detection, SceneReport
from .scene_search import SceneSearch
from .selection import Hypothesis, drop_faces, drop_unseen_frames, suppress_overlaps
from .verification.confidence import VerifiedPose

_WEAK_VIEWS = (
    "The views of %d of the objects, such as %s, are tiny or plain and have too little to go by, so other things may "
    "pass for them. `plot_views` draws what was learned; `object` corrects a wrong cut-out, and `scales` helps too."
)


#: The fields of a `SceneReport`, before the hypotheses are converted to detections.
_SearchOutcome = tuple[list[Hypothesis], Hypothesis | None, str]


class Detector(Estimator):
    """Find known objects in scenes, given one or more views of each, such as catalogue images.

    Keypoints, edges and groups of regions propose poses. Each pose is refined to a homography, and scored by how well
    the view's detail, contour, landmarks and colors agree with the scene, in whatever light the scene has.

    Parameters
    ----------
    compass : Compass, optional
        The descriptor for the search by regions. Its `object` setting says how to find the object in each view.
    scales : (float, float), optional
        The least and greatest size of an object relative to its views. By default it may have any size.
    angles : (float, float), optional
        The range of an object's rotation against its views, counter-clockwise in degrees, such as (-20, 20).
    mirror : bool
        Whether mirror images of the views are looked for too. They need clearer evidence.
    max_count : int, optional
        The most objects to report in a scene. The search ends when it is sure of so many.
    least_score : float
        Refuse objects whose `score`, from 0 to 1, is lower than this.
    verify : bool
        If false, the descriptors of groups of regions alone decide. That is MEMORI, which needs views that were
        taken with the scenes' own camera and light.
    least_agreement : float
        Refuse objects whose `agreement`, from 0 to 1, is lower than this, however high their score.
    device : "auto", "cpu", "cuda" or "cuda:N"
        Where the views' objects are found and resized. Scenes are always searched on the CPU.
    n_jobs : int, optional
        The number of CPU threads; all cores by default.

    Attributes
    ----------
    classes_ : list
        The objects' labels.
    estimates_ : Estimates
        The invariance domain, features, area limits and thresholds that `fit` found for the search by regions.
    weak_labels_ : list
        The objects whose views have too little to go by, of which `fit` warns. `learned_views` shows them.
    view_paths_ : list of str or None
        If the views came from a store or a folder, the path within it for each `Detection.view`.

    References
    ----------
    The search by regions follows the paper on MEMORI, "MEMory based Object Recognition in digital Images": its
    estimation of thresholds, its grouping rules and its filters.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> from skimage import data
    >>> face = data.astronaut()[40:200:2, 140:300:2]
    >>> scene = np.full((200, 200, 3), (40, 160, 90), np.uint8)
    >>> scene[50:130, 90:170] = np.rot90(face)
    >>> detector = fhdgpu.Detector(fhdgpu.Compass(object="whole")).fit([face], ["face"])
    >>> [found] = detector.detect(scene)
    >>> found.label, round(found.angle), found.box
    ('face', 90, (90, 50, 80, 80))
    """

    def __init__(
        self,
        compass: Compass | None = None,
        *,
        scales: tuple[float, float] | None = None,
        angles: tuple[float, float] | None = None,
        mirror: bool = True,
        max_count: int | None = None,
        least_score: float = 0.5,
        verify: bool = True,
        least_agreement: float = 0.0,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.compass = compass
        self.scales = scales
        self.angles = angles
        self.mirror = mirror
        self.max_count = max_count
        self.least_score = least_score
        self.verify = verify
        self.least_agreement = least_agreement
        self.device = device
        self.n_jobs = n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimates_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        tags.target_tags.required = True
        return tags

    def _limits(self) -> Limits:
        """Return the limits that the parameters set, and raise ValueError if one is invalid."""
        poses = PoseLimits(mirror=bool(self.mirror))
        if self.scales is not None:
            poses = poses._replace(scales=checked_numbers("scales", self.scales, 2, 0.001, 1000))
            check_range("The greatest scale", self.scales[1], self.scales[0], 1000)
        if self.angles is not None:
            poses = poses._replace(angles=checked_numbers("angles", self.angles, 2, -360, 360))
        if self.max_count is not None:
            check_range("max_count", self.max_count, 1, 1_000_000, whole=True)
        check_range("least_score", self.least_score, 0, 1)
        check_range("least_agreement", self.least_agreement, 0, 1)
        return Limits(poses, self.max_count, self.least_score, self.least_agreement)

    @on_gpu_of_arguments
    def fit(
        self,
        views: Any,
        labels: Any = None,
        *,
        label_pattern: str | None = None,
        file_column: str | int | None = None,
        label_column: str | int | None = None,
    ) -> Self:
        """Learn the objects from their views.

        Parameters
        ----------
        views : list, 4-D array, folder, Store, or a store's path
            Images of one object each, as `Compass.transform` takes them. A store may be of any method, and
            keeps what is learned. Its images, like a folder's, must stay where they are.
        labels : list, dict, Series, DataFrame or CSV file, optional
            Each view's object, in order or by the view's file name. Views with no label, None or NaN are
            left out. By default a view's label is its folder's name, or its file's if several views all lie in
            one folder.
        label_pattern : str, optional
            A regular expression whose first group, in a view's path, is its label.
        file_column, label_column : str or int, optional
            A table's columns, each by its heading or its number from 1. By default they are recognized.

        Returns
        -------
        Detector
            This detector.
        """
        if not isinstance(self.compass, Compass | None):
            raise ValueError(f"compass must be a `Compass` or None, not {self.compass!r}.")
        options = {"label_pattern": label_pattern, "file_column": file_column, "label_column": label_column}
        self._learned, self.view_paths_ = self._learn(views, labels, options)
        self.estimates_ = self._learned.estimates
        database = self._learned.database
        self.classes_ = list(dict.fromkeys(database.labels))
        self.weak_labels_ = [database.labels[id] for id in database.weak_views()]
        if self.weak_labels_:
            logging.getLogger("fhdgpu").warning(_WEAK_VIEWS, len(self.weak_labels_), self.weak_labels_[0])
        return self

    def learned_views(self) -> dict[Any, np.ndarray]:
        """Return each object's most detailed view by label, as the RGBA cut-out that was learned.

        The objects in `weak_labels_` come first, and then those with the fewest keypoints.
        """
        self._require_fitted("This Detector knows no objects yet. Call `fit(views, labels)` first.")
        database = self._learned.database
        cutouts = database.cache.cutouts(database.weak_views() + database.best_views())
        return {database.labels[id]: cutout.pixels for id, cutout in cutouts.items()}

    def _learn(
        self, views: Any, labels: Any, label_options: dict[str, Any]
    ) -> tuple[LearnedViews, list[str] | None]:
        """Learn from a store, a folder or a list of images. Also return the paths within a store or folder."""
        scales = self._limits().poses.scales
        # Descriptors of regions are useless beyond these scales, so a wider range is left to keypoints and edges.
        region_scales = scales if scales[0] >= 0.1 and scales[1] <= 4 else None
        run_options = {"device": self.device, "n_jobs": self.n_jobs}
        compass = copy.copy(self.compass or Compass()).set_params(**run_options)
        by_folder = labels is None and label_options["label_pattern"] is None
        is_path = isinstance(views, str | os.PathLike)

        if isinstance(views, Store) or (is_path and is_store(Path(views))):
            store = as_store(views)
            names = store_labels(store, labels, **label_options)
            names = _final_labels(names, store.paths if by_folder else None)
            if self.compass is None and store.settings["method"] == Compass.name:
                compass = store.descriptor(device=self.device, n_jobs=self.n_jobs)  # type: ignore[assignment]
            elif self.compass is None:
                compass.set_params(object=store.settings["object"])
            return learn_store(compass, store, names, region_scales), store.paths

        if is_path:
            inputs = Inputs(views)
            entries = list(inputs.entries())
            if not entries:
                raise ValueError(f"{os.fspath(views)} is not a store, and holds no images.")
            paths = [entry.path for entry in entries]
            names = labels_of(paths, inputs.folder, labels, **label_options)
            names = _final_labels(names, paths if by_folder else None)
            return learn_files(compass, entries, inputs.folder, names, region_scales), paths

        images = ImageList.of(_on_host(views), compass.channel_axis)
        names = image_labels(images, labels, **label_options)
        samples: Any = images.samples  # If the labels came from folders' names, all of these are files.
        files = [os.fspath(template_of(sample)) for sample in samples] if by_folder else None
        return learn_images(compass, images, _final_labels(names, files), region_scales), None

    def detect(self, scene: Any, region: Sequence[int] | None = None) -> list[Detection]:
        """Find the known objects in a scene.

        Parameters
        ----------
        scene : path, array, PIL image or Masked
            The image to search. Pixels that are transparent, or outside its mask, take no part. The detections'
            masks are the same kind of array as the scene.
        region : (int, int, int, int), optional
            The left, top, width and height of the only part to search. Results still refer to the whole scene.

        Returns
        -------
        list of Detection
            The objects that were found, best score first.
        """
        return self.examine(scene, region).detections

    @on_gpu_of_arguments
    def examine(self, scene: Any, region: Sequence[int] | None = None) -> SceneReport:
        """Find the known objects in a scene, and say what else came closest and why it was rejected.

        Parameters
        ----------
        scene : path, array, PIL image or Masked
            The image to search, as for `detect`.
        region : (int, int, int, int), optional
            The part to search, as for `detect`.

        Returns
        -------
        SceneReport
            A named tuple of `detections`, the `closest` rejected candidate or None, and the `reason` against it.

        Examples
        --------
        >>> import numpy as np
        >>> import fhdgpu
        >>> from skimage import data
        >>> face = data.astronaut()[40:200:2, 140:300:2]
        >>> detector = fhdgpu.Detector(fhdgpu.Compass(object="whole")).fit([face], ["face"])
        >>> detector.examine(np.zeros((90, 90, 3), np.uint8)).reason
        'no part of the scene resembles a view'
        """
        self._require_fitted("This Detector knows no objects yet. Call `fit(views, labels)` first.")
        limits = self._limits()
        stack = load_argument(scene, "scene")
        like = template_of(scene)
        shape = stack.rgb.shape[1:3]
        left, top, width, height = region_window(region, shape)
        with use_device("cpu") as cpu:
            # Resampling the region at its own size joins its colors and its mask into RGBA.
            packed = pack(cpu, [stack])
            boxes = np.array([[top, left, height, width]])
            pixels = resample(cpu, packed.pixels, packed.masks, boxes, np.array([[height, width]]))[0]
        search = self._search_and_verify if self.verify else self._search_by_descriptors
        # The search's matrices are small, and idle threads of BLAS spin, which takes the cores from other work.
        with blas_threads(1):
            accepted, closest, reason = search(pixels, limits)
        accepted = sorted(accepted, key=lambda hypothesis: -hypothesis.score)[: limits.max_count]
        to_detection = partial(self._to_detection, origin=(left, top), shape=shape, like=like)
        rejected = None if closest is None else to_detection(closest)
        return SceneReport(list(map(to_detection, accepted)), rejected, reason)

    def _search_by_descriptors(self, pixels: np.ndarray, limits: Limits) -> _SearchOutcome:
        """Search an RGBA scene by the paper's method, in which descriptors of groups of regions alone decide."""
        accepted = []
        regions = RegionSearch.of(self._learned, pixels)
        if regions is not None:
            ranked = sorted(regions.classify_groups(), key=lambda hypothesis: -hypothesis.score)
            for hypothesis in suppress_overlaps(ranked, regions.graph.pixels.shape):
                score = hypothesis.score * (1 - hypothesis.overlap)
                if score >= limits.least_score and not limits.turn_objection(hypothesis.pose):
                    full_size = warp_mask(hypothesis.pixels, regions.to_scene, pixels.shape)
                    accepted.append(replace(hypothesis, pixels=full_size, score=score))
        return accepted, None, "no further group of regions has the descriptor of a view"

    def _search_and_verify(self, pixels: np.ndarray, limits: Limits) -> _SearchOutcome:
        """Search an RGBA scene with all sources of poses, and choose among the verified candidates."""
        database = self._learned.database
        search = SceneSearch(self._learned, pixels, limits)
        search.run()
        candidates = sorted(search.verifier.results, key=lambda candidate: -candidate.log_odds)
        reasons = {one: limits.objection(one, database.catalog.sizes[one.view]) for one in candidates}
        passing = drop_unseen_frames([one for one in candidates if not reasons[one]], database.catalog)
        passing = drop_faces(passing, database.classes)
        accepted = suppress_overlaps(self._with_masks(search, passing), pixels.shape)

        # The closest is what looks most like a view, whatever its colors.
        for candidate in sorted(candidates, key=lambda one: one.ambiguity - one.measures.agreement):
            reason = reasons[candidate]
            if reason and not any(hypothesis.pose.covers(candidate.pose) for hypothesis in accepted):
                closest = next(self._with_masks(search, [candidate]), None)
                if closest is not None:
                    return accepted, closest, reason
        return accepted, None, "no part of the scene resembles a view"

    def _with_masks(self, search: SceneSearch, candidates: Sequence[VerifiedPose]) -> Iterator[Hypothesis]:
        """Yield the candidates with their masks, skipping those that coincide with an earlier one or show nothing."""
        earlier: list[VerifiedPose] = []
        for candidate in candidates:
            if any(candidate.pose.coincides(other.pose) for other in earlier):
                continue
            earlier.append(candidate)
            view = candidate.view
            cutout = self._learned.database.cache.cutouts([view]).get(view)
            if cutout is None:
                continue
            visible = visible_mask(search, cutout, candidate)
            if visible.mask.any():
                yield Hypothesis(visible, view, candidate.pose, candidate.score, candidate.measures.agreement)

    def _to_detection(
        self, hypothesis: Hypothesis, origin: tuple[int, int], shape: tuple[int, ...], like: Any
    ) -> Detection:
        """Convert a hypothesis to the public record, with a mask of the scene's `shape` and `like`'s array type.

        `origin` is the left and top of the region that was searched.
        """
        database = self._learned.database
        view = hypothesis.view
        pose = hypothesis.pose
        (rows, columns), local_mask = hypothesis.pixels
        mask = np.zeros(shape, bool)
        mask[origin[1] :, origin[0] :][rows, columns] = local_mask
        left, top, width, height = cv2.boundingRect(local_mask.astype(np.uint8))
        cutout = database.cache.cutouts([view])[view]
        transform = translation(*origin) @ pose.matrix @ cutout.from_image
        return Detection(
            label=database.labels[view],
            mask=convert_like(mask, like),
            score=hypothesis.score,
            angle=pose.angle,
            scale=pose.size / float(database.catalog.sizes[view]),
            mirrored=pose.mirrored,
            view=int(database.catalog.positions[view]),
            box=(origin[0] + columns.start + left, origin[1] + rows.start + top, width, height),
            agreement=hypothesis.agreement,
            transform=transform / transform[2, 2],
            outline=transform_points(transform, cutout.corners) + 0.5,
        )


def _on_host(images: Any) -> Any:
    """Return images and masks with those on a GPU downloaded, since the views are read twice and kept on the host."""
    if isinstance(images, Masked):
        return Masked(_on_host(images.image), _on_host(images.mask))
    if isinstance(images, list | tuple):
        return list(map(_on_host, images))
    return images if gpu_of(images) is None else to_host(as_array(images))


def _final_labels(labels: list[Any], paths: Sequence[str] | None) -> list[Any]:
    """Return the views' class labels, and warn of views that have none.

    `paths` is given if the labels are folders' names. If several views then all lie in one folder, their files' names
    become the labels instead.
    """
    if paths is not None and len(labels) > 1 and len(set(labels)) == 1:
        return [Path(path).stem for path in paths]
    n_unlabelled = labels.count(None)
    if n_unlabelled:
        logging.getLogger("fhdgpu").warning(
            "Left out %d of %d views because they have no label.", n_unlabelled, len(labels)
        )
    return labels
