"""The records that the detector returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True, eq=False)
class Detection:
    """A known object that `Detector.detect` found in a scene.

    Attributes
    ----------
    label : object
        The object's class label, as it was given to `fit`.
    mask : (H, W) bool array
        The pixels of the scene that show the object.
    score : float
        The confidence that the object is there, from `least_score` to 1. With `verify=False` it is the paper's:
        1 − the Compass distance, times the fraction of the object that no better detection holds.
    angle : float
        The object's counter-clockwise rotation against its view, in degrees from 0 to 360.
    scale : float
        The object's size in the scene, divided by its size in the view's image.
    mirrored : bool
        Whether the view is mirrored left to right before it is rotated.
    view : int
        The matched view's position among those that were given to `fit`.
    box : tuple of int
        The left, top, width and height of the mask's bounding box.
    agreement : float
        How well the view's detail and contour match the scene, from 0 to 1. It is 0 with `verify=False`.
    transform : (3, 3) float64 array
        The homography from (x, y, 1) in the view's image to the scene, as `cv2.warpPerspective` takes it.
    outline : (4, 2) float64 array
        The x and y in the scene of the corners of the object's box in its view, clockwise from the view's top left.
        As in `corners`, the scene's own top left corner is (0, 0).

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> from skimage import data
    >>> face = data.astronaut()[40:200:2, 140:300:2]
    >>> scene = np.full((140, 160, 3), (40, 160, 90), np.uint8)
    >>> scene[30:110, 50:130] = face[:, ::-1]
    >>> [found] = fhdgpu.Detector(fhdgpu.Compass(object="whole")).fit([face], ["face"]).detect(scene)
    >>> found.label, found.mirrored, found.box, found.corners
    ('face', True, (50, 30, 80, 80), (50, 30, 130, 110))
    """

    label: Any
    mask: Any = field(repr=False)
    score: float
    angle: float
    scale: float
    mirrored: bool
    view: int
    box: tuple[int, int, int, int]
    agreement: float
    transform: np.ndarray = field(repr=False)
    outline: np.ndarray = field(repr=False)

    @property
    def corners(self) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of the bounding box, as `kind="boxes"` takes them."""
        left, top, width, height = self.box
        return left, top, left + width, top + height


class SceneReport(NamedTuple):
    """The outcome of `Detector.examine` for one scene.

    Attributes
    ----------
    detections : list of Detection
        The objects that were found, best score first.
    closest : Detection or None
        The best candidate that was rejected, apart from those that lie on a detection.
    reason : str
        Why `closest` was rejected, or why there is none.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> from skimage import data
    >>> eye = data.chelsea()[70:160, 120:220]
    >>> at_double_size = fhdgpu.Detector(fhdgpu.Compass(object="whole"), scales=(2, 2)).fit([eye], ["eye"])
    >>> detections, closest, reason = at_double_size.examine(np.pad(eye, ((20, 20), (20, 20), (0, 0))))
    >>> detections, closest.label, reason
    ([], 'eye', 'its scale of 1.00 is outside `scales`')
    """

    detections: list[Detection]
    closest: Detection | None
    reason: str
