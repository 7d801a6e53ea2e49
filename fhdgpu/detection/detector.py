"""The detector."""

import cmath
import copy
import logging
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from ..backends import Backend, convert_like, on_gpu_of_arguments, to_host, use_device
from ..descriptors import Compass, Estimator
from ..images import ImageList, load_argument, pack, template_of
from ..inputs import Inputs
from ..labels import image_labels, labels_of, store_labels
from ..parameters import check_range
from ..store import Store, as_store, is_store
from .confidence import LEAST_SCORE
from .learning import Learned, Scales, learn_files, learn_images, learn_store
from .masks import enlarged, visible_mask
from .recognition import Recognition
from .results import Detection, Findings
from .search import SceneSearch
from .selection import Hypothesis, select
from .verification import Verdict, without_parts

_SECONDS_PER_PIXEL = 3e-7  # of the stages that a GPU can take
_SCALE_TOLERANCE = 1.1  # for the error of a measured scale
_NO_CANDIDATE = "no part of the scene resembles a view"


class Detector(Estimator):
    """Finds known objects in scenes, from one or more views of each, such as catalogue images.

    Keypoints, edges and groups of regions propose poses. Each is refined to a homography, and judged by how well
    the view's detail, outline and colors agree with the scene, in whatever light that has.

    Parameters
    ----------
    compass : Compass, optional
        Says how to find the object in each view, and describes the views for the search by regions.
    scales : (float, float), optional
        The least and greatest size of an object against its views. By default it may have any.
    verify : bool
        If false, descriptors of regions alone decide. That is MEMORI, the paper's method, which needs
        views from the scenes' own camera and light.
    least_agreement : float
        From 0 to 1: refuse objects whose `agreement` is lower, however sure they are.
    device : "auto", "cpu", "cuda" or "cuda:N"
    n_jobs : int, optional
        CPU threads; all cores by default.

    Attributes
    ----------
    estimates_ : Estimates
        The invariance domain, feature set, area limits and thresholds that `fit` found for regions.
    view_paths_ : list of str, or None
        If the views came from a store or a folder, the path within it for each `Detection.view`.

    Examples
    --------
    >>> from skimage import data
    >>> view = np.dstack([data.astronaut()[40:200:2, 140:300:2], np.full((80, 80), 255, np.uint8)])
    >>> scene = np.full((200, 200, 3), (40, 160, 90), np.uint8)
    >>> scene[50:130, 90:170] = np.rot90(view[..., :3])
    >>> [found] = Detector(Compass(object="whole")).fit([view], ["face"]).detect(scene)
    >>> found.label, round(found.angle), found.box
    ('face', 90, (90, 50, 80, 80))
    """

    def __init__(
        self,
        compass: Compass | None = None,
        *,
        scales: tuple[float, float] | None = None,
        verify: bool = True,
        least_agreement: float = 0.0,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.compass = compass
        self.scales = scales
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

    def _checked_scales(self) -> Scales:
        if self.scales is None:
            return None
        if not isinstance(self.scales, Sequence | np.ndarray) or len(self.scales) != 2:
            raise ValueError(f"scales must be a least and a greatest scale, not {self.scales!r}.")
        check_range("The least scale", self.scales[0], 0.001, 1000)
        check_range("The greatest scale", self.scales[1], self.scales[0], 1000)
        return float(self.scales[0]), float(self.scales[1])

    def fit(
        self,
        views: Any,
        labels: Any = None,
        *,
        label_pattern: str | None = None,
        file_column: str | int | None = None,
        label_column: str | int | None = None,
    ) -> Self:
        """Learn the objects.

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
        check_range("least_agreement", self.least_agreement, 0, 1)
        if not isinstance(self.compass, Compass | None):
            raise ValueError(f"compass must be a `Compass` or None, not {self.compass!r}.")
        options = {"label_pattern": label_pattern, "file_column": file_column, "label_column": label_column}
        (self._memory, self.estimates_), self.view_paths_ = self._learn(views, labels, options)
        return self

    def _learn(self, views: Any, labels: Any, options: dict[str, Any]) -> tuple[Learned, list[str] | None]:
        """Return what is learned from any kind of `views`, and their paths within a store or folder."""
        scales = self._checked_scales()
        # Regions are compared within the sizes that descriptors hold up at; other sources serve the rest.
        domain = scales if scales and scales[0] >= 0.1 and scales[1] <= 4 else None
        run = {"device": self.device, "n_jobs": self.n_jobs}
        compass = copy.copy(self.compass or Compass()).set_params(**run)
        by_default = labels is None and options["label_pattern"] is None
        is_path = isinstance(views, str | os.PathLike)
        if isinstance(views, Store) or (is_path and is_store(Path(views))):
            store = as_store(views)
            names = _finished(store_labels(store, labels, **options), store.paths if by_default else None)
            if self.compass is None and store.settings["method"] == Compass.name:
                compass = store.descriptor(**run)  # type: ignore[assignment]
            elif self.compass is None:
                compass.set_params(object=store.settings["object"])
            return learn_store(compass, store, names, domain), store.paths
        if is_path:
            inputs = Inputs(views)
            entries = list(inputs.entries())
            if not entries:
                raise ValueError(f"{os.fspath(views)} is not a store, and holds no images.")
            paths = [entry.path for entry in entries]
            names = _finished(
                labels_of(paths, inputs.folder, labels, **options), paths if by_default else None
            )
            return learn_files(compass, entries, inputs.folder, names, domain), paths
        images = ImageList.of(views, compass.channel_axis)
        names = image_labels(images, labels, **options)
        samples: Any = images.samples  # By default labels come from paths, so these are files.
        files = [os.fspath(template_of(sample)) for sample in samples] if by_default else None
        return learn_images(compass, images, _finished(names, files), domain), None

    def detect(self, scene: Any) -> list[Detection]:
        """Find the known objects in a scene.

        Parameters
        ----------
        scene : path, array, PIL image or Masked
            Pixels that are transparent, or outside the mask, take no part. Masks come back as the same
            kind of array.

        Returns
        -------
        list of Detection
            Best score first.
        """
        return self.examine(scene).detections

    @on_gpu_of_arguments
    def examine(self, scene: Any) -> Findings:
        """Find the known objects in a scene, and say what else came closest and why it was rejected.

        Parameters
        ----------
        scene : path, array, PIL image or Masked
            As for `detect`.

        Returns
        -------
        Findings
            With `detections`, `closest` and `reason`.

        Examples
        --------
        >>> from skimage import data
        >>> detector = Detector(Compass(object="whole")).fit([data.astronaut()[40:200, 140:300]], ["face"])
        >>> detector.examine(np.zeros((90, 90, 3), np.uint8)).reason
        'no part of the scene resembles a view'
        """
        self._require_fitted("This Detector knows no objects yet. Call `fit(views, labels)` first.")
        check_range("least_agreement", self.least_agreement, 0, 1)
        stack = load_argument(scene, "scene")
        template = template_of(scene)
        shape = stack.rgb.shape[1:3]
        with use_device(self.device, template, stack.n_pixels * _SECONDS_PER_PIXEL) as backend:
            pictures = pack(backend, [stack])
            whole = backend.resample(
                pictures.pixels, pictures.masks, np.array([[0, 0, *shape]]), np.array([shape])
            )
            search = self._verified if self.verify else self._by_descriptors
            chosen, closest, reason = search(backend, to_host(whole[0]))
        chosen.sort(key=lambda one: -one.score)
        detections = [self._detection(one, shape, template) for one in chosen]
        return Findings(detections, self._detection(closest, shape, template) if closest else None, reason)

    def _by_descriptors(self, backend: Backend, pixels: np.ndarray) -> tuple[list[Hypothesis], None, str]:
        """Return what the paper's method finds."""
        reason = "no further group of regions has the descriptor of a view"
        recognition = Recognition.of(
            backend, self._memory, self.estimates_, pixels, self._memory.library.reduction
        )
        if recognition is None:
            return [], None, reason
        ranked = sorted(recognition.by_descriptors(), key=lambda one: -one.score)
        chosen = []
        for one in select(ranked, recognition.pixels.shape):
            window, mask = enlarged(one.window, one.mask, recognition.to_scene, pixels.shape)
            chosen.append(replace(one, window=window, mask=mask, score=one.score * (1 - one.overlap)))
        return chosen, None, reason

    def _verified(
        self, backend: Backend, pixels: np.ndarray
    ) -> tuple[list[Hypothesis], Hypothesis | None, str]:
        """Return the accepted hypotheses, the best rejected one elsewhere, and the reason against that."""
        search = SceneSearch(backend, self._memory, self.estimates_, pixels)
        verdicts = sorted(search.run(self.n_jobs), key=lambda verdict: -verdict.merit)
        accepted = [verdict for verdict in verdicts if not self._objection(verdict)]
        accepted = without_parts(accepted, self._memory.classes)
        chosen = select(self._with_masks(search, accepted), pixels.shape, LEAST_SCORE)
        for verdict in sorted(verdicts, key=lambda verdict: -verdict.score):
            if (reason := self._objection(verdict)) and not any(
                one.holds(verdict.pose.center) for one in chosen
            ):
                for closest in self._with_masks(search, [verdict]):
                    return chosen, closest, reason
        return chosen, None, _NO_CANDIDATE

    def _objection(self, verdict: Verdict) -> str:
        """Return why a verdict is not a detection, or nothing if it is one."""
        if verdict.score < LEAST_SCORE:
            return verdict.doubt
        if verdict.agreement < self.least_agreement:
            return f"its agreement of {verdict.agreement:.2f} is below `least_agreement`"
        scale = self._scale(verdict.view, verdict.pose.size)
        scales = self._checked_scales()
        if scales and not scales[0] / _SCALE_TOLERANCE <= scale <= scales[1] * _SCALE_TOLERANCE:
            return f"its scale of {scale:.2f} is outside `scales`"
        return ""

    def _with_masks(self, search: SceneSearch, verdicts: Sequence[Verdict]) -> Iterator[Hypothesis]:
        """Yield the verdicts with their masks, passing over those that only repeat an earlier one."""
        done: list[Verdict] = []
        for verdict in verdicts:
            if any(verdict.pose.coincides(other.pose) for other in done):
                continue
            done.append(verdict)
            for cutout in self._memory.library.cutouts([verdict.view]).values():
                window, mask = visible_mask(search, cutout, verdict)
                if mask.any():
                    yield Hypothesis(
                        window, mask, verdict.view, verdict.pose, verdict.score, verdict.agreement
                    )

    def _scale(self, view: int, size: float) -> float:
        return size / float(self._memory.catalog.sizes[view])

    def _detection(self, one: Hypothesis, shape: tuple[int, ...], template: Any) -> Detection:
        mask = np.zeros(shape, bool)
        mask[one.window] = one.mask
        left, top, width, height = cv2.boundingRect(one.mask.astype(np.uint8))
        transform = one.pose.matrix @ self._memory.library.cutouts([one.view])[one.view].from_image
        return Detection(
            label=self._memory.labels[one.view],
            mask=convert_like(mask, template),
            score=one.score,
            # A tiny negative angle would round to 360 in the first remainder.
            angle=-math.degrees(cmath.phase(one.pose.factor)) % 360 % 360,
            scale=self._scale(one.view, one.pose.size),
            mirrored=one.pose.mirrored,
            view=int(self._memory.catalog.positions[one.view]),
            box=(left + one.window[1].start, top + one.window[0].start, width, height),
            agreement=one.agreement,
            transform=transform / transform[2, 2],
        )


def _finished(labels: list[Any], paths: Sequence[str] | None) -> list[Any]:
    """Report missing labels. With `paths`, the labels are folders' names, which files' replace if all are one."""
    if paths is not None and len(labels) > 1 and len(set(labels)) == 1:
        return [Path(path).stem for path in paths]
    if n_unlabelled := labels.count(None):
        logging.getLogger("fhdgpu").warning(
            "Left out %d of %d views for want of a label.", n_unlabelled, len(labels)
        )
    return labels
