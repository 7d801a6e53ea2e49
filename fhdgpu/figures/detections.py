"""Figures of scenes with the objects that were detected in them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from ..images import load_argument
from ..runtime import as_array, to_host
from .canvas import INK, ORANGE, downscale, figure_text, new_figure, show_tile, use_fallback_fonts
from .tags import Tag, draw_tags, freeze_layout

if TYPE_CHECKING:  # Other figures should not have to import the detector and OpenCV.
    from ..detection import Detection, Detector

_SCENE_WIDTH = 7.0  # inches


def detections(scene: Any, found: Sequence[Detection], title: str = "") -> Figure:
    """Draw a scene with each detection's contour, dashed outline, class label and score.

    An arrow in each detection points to where the top of its view lies. Labels stay inside the frame and do not
    cover each other.

    Parameters
    ----------
    scene : path, array or PIL image
        The image that was searched.
    found : list of Detection
        What `Detector.detect` returned for it.
    title : str
        A name for the scene, which the heading shows before the number of detections.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, which is not shown. Call its `savefig`.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> from skimage import data
    >>> face = data.astronaut()[40:200:2, 140:300:2]
    >>> scene = np.full((140, 160, 3), (40, 160, 90), np.uint8)
    >>> scene[30:110, 50:130] = face
    >>> found = fhdgpu.Detector(fhdgpu.Compass(object="whole")).fit([face], ["face"]).detect(scene)
    >>> figure = fhdgpu.figures.detections(scene, found, "poster")
    >>> figure.axes[0].get_title()
    'poster: 1 found'
    """
    return detections_by_scene([scene], [found], [title])


def detections_by_scene(
    scenes: Sequence[Any], found: Sequence[Sequence[Detection]], titles: Sequence[str]
) -> Figure:
    """Draw several scenes in two columns, each as `detections` draws it. A class has one color in all scenes."""
    n_columns = min(len(scenes), 2)
    n_rows = math.ceil(len(scenes) / n_columns)
    images = [to_host(load_argument(scene, "scene").rgb[0]) for scene in scenes]
    aspect = np.clip(max(image.shape[0] / image.shape[1] for image in images), 0.25, 1.4)
    figure = new_figure(_SCENE_WIDTH * n_columns, (aspect * _SCENE_WIDTH + 0.3) * n_rows)
    for i, (image, in_scene, title) in enumerate(zip(images, found, titles, strict=True)):
        axes = figure.add_subplot(n_rows, n_columns, i + 1)
        height, width = image.shape[:2]
        axes.imshow(downscale(image, 1200), extent=(-0.5, width - 0.5, height - 0.5, -0.5))
        axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), autoscale_on=False)
        axes.set_axis_off()
        count = f"{len(in_scene)} found"
        heading = f"{figure_text(title)}: {count}" if title else count
        use_fallback_fonts(axes.set_title(heading, fontsize=10, color=INK))

    labels = dict.fromkeys(detection.label for in_scene in found for detection in in_scene)
    palette = colormaps["Set3"]
    color_of_label = {label: palette(i % palette.N) for i, label in enumerate(labels)}
    freeze_layout(figure)
    for axes, in_scene in zip(figure.axes, found, strict=True):
        for detection in in_scene:
            _draw_contour_and_arrow(axes, detection, color_of_label[detection.label])
        draw_tags(axes, [_tag(detection, color_of_label[detection.label]) for detection in in_scene])
    return figure


def plot_views(detector: Detector) -> Figure:
    """Draw what a detector has learned: the most detailed view of each of up to 48 objects, the plainest first.

    Views that have too little to go by are framed.

    Parameters
    ----------
    detector : Detector
        A fitted detector.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, which is not shown. Call its `savefig`.

    Examples
    --------
    >>> import fhdgpu
    >>> from skimage import data
    >>> detector = fhdgpu.Detector().fit([data.chelsea()[::3, ::3]], ["cat"])
    >>> len(fhdgpu.figures.plot_views(detector).axes)
    1
    """
    views = list(detector.learned_views().items())[:48]
    n_columns = min(len(views), 8)
    n_rows = math.ceil(len(views) / n_columns)
    figure = new_figure(1.6 * n_columns, 1.8 * n_rows)
    for i, (label, pixels) in enumerate(views, 1):
        frame_color = ORANGE if label in detector.weak_labels_ else None
        show_tile(figure.add_subplot(n_rows, n_columns, i), pixels, figure_text(label, 24), frame_color)
    return figure


def _draw_contour_and_arrow(axes: Any, detection: Detection, color: Any) -> None:
    """Draw the contour of a detection's mask, and an arrow from its middle toward the top of its view."""
    left, top, width, height = detection.box
    mask = to_host(as_array(detection.mask))[top : top + height, left : left + width]
    halo = [withStroke(linewidth=3, foreground=INK)]
    # One pixel of padding closes the contour where the mask touches its bounding box.
    x = np.arange(-1, width + 1) + left
    y = np.arange(-1, height + 1) + top
    axes.contour(x, y, np.pad(mask, 1), [0.5], colors=[color], linewidths=1.5).set(path_effects=halo)
    axes.fill(*(detection.outline - 0.5).T, fill=False, edgecolor=color, linewidth=0.8, linestyle="--")
    middle = complex(left + width / 2, top + height / 2)
    tip = middle - 0.3j * min(width, height) * np.exp(-1j * np.radians(detection.angle))
    arrow = {"arrowstyle": "->", "color": color, "linewidth": 1.5, "path_effects": halo}
    axes.annotate("", (tip.real, tip.imag), (middle.real, middle.imag), arrowprops=arrow)


def _tag(detection: Detection, color: Any) -> Tag:
    """Return the tag with a detection's class label and score, anchored at the middle of its box's top edge."""
    left, top, width, _ = detection.box
    text = f"{figure_text(detection.label, 24)} {detection.score:.2f}"
    if detection.mirrored:
        text += " mirrored"
    return Tag(text, (left + width / 2, top), line_color=color, face_color=color)
