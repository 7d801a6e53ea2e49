"""What all figures share: colors, image tiles, polar plots, and the safe drawing of users' text."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from PIL import Image
from scipy.ndimage import binary_erosion

from ..outputs import printable
from ..runtime import as_array, detached, to_host
from .fonts import font_families

INK = "#22262b"  # text and arrows
FAINT = "#8a9099"  # secondary text and frames
GRID = "#d5d9de"
BLUE = "#2f6fbd"
ORANGE = "#e08a1e"
GREEN = "#2a9356"
RED = "#cf3a34"

#: The side of a tile, in inches. A tile is a square panel that shows one image.
TILE = 1.25
CAPTION_SIZE = 6.5  # points
LIGHT_BACKGROUND = "#eef0f3"
_DARK_BACKGROUND = "#6b7380"
_PALE_LEVEL = 205  # A pixel is pale if all its channels are above this.
_PALE_FRACTION = 0.3


def new_figure(width: float, height: float) -> Figure:
    """Return an empty figure of this size in inches. It does not use pyplot, so no window opens."""
    return Figure(figsize=(width, height), dpi=130, layout="constrained")


def ignoring_missing_glyphs() -> warnings.catch_warnings:
    """Return a context that silences Matplotlib's warning for each character that no installed font has."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)


def write_figure(figure: Figure, file: Path | IO[bytes], file_format: str) -> None:
    """Save a figure in a format such as "png" or "pdf"."""
    with ignoring_missing_glyphs():
        figure.savefig(file, format=file_format)


def figure_text(text: Any, max_length: int = 60) -> str:
    """Return a user's text ready to draw: escaped, and cut at its start to `max_length` characters.

    Dollar signs are escaped too, because Matplotlib would read what is between them as mathematics.
    """
    shown = printable(text)
    if len(shown) > max_length:
        shown = "…" + shown[1 - max_length :]
    return shown.replace("$", r"\$")


def use_fallback_fonts(*texts: Text) -> None:
    """Let each drawn text use other installed fonts for the characters that the default font lacks."""
    for text in texts:
        text.set_fontfamily(font_families(text.get_text()))


def text_width(line: str, size: float, style: Any = "normal") -> float:
    """Return the width of a line of text in points, at a font size and with its fallback fonts."""
    font = FontProperties(family=font_families(line), style=style, size=size)
    with ignoring_missing_glyphs():
        return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


def background_for(image: np.ndarray) -> str:
    """Return the color to draw an object on: a light one, unless the object would be hard to see on it."""
    return _DARK_BACKGROUND if _is_pale(image) else LIGHT_BACKGROUND


def _is_pale(image: np.ndarray) -> bool:
    """Return whether much of an RGB or RGBA image's opaque area, or much of that area's contour, is near white."""
    if image.ndim != 3:
        return False
    pale = image[..., :3].min(axis=2) > _PALE_LEVEL
    opaque = image[..., 3] > 0 if image.shape[2] == 4 else np.ones_like(pale)
    contour = opaque & ~binary_erosion(opaque)
    return any(mask.any() and pale[mask].mean() > _PALE_FRACTION for mask in (opaque, contour))


def show_tile(axes: Any, image: np.ndarray | None, caption: str = "", frame_color: str | None = None) -> None:
    """Draw an image centered in square axes, above its caption. For None, draw a note that it is missing."""
    if image is None:
        note = "no object,\nor no file"
        axes.text(0.5, 0.5, note, ha="center", va="center", color=FAINT, fontsize=7, transform=axes.transAxes)
    else:
        height, width = image.shape[:2]
        half_side = 0.53 * max(height, width)  # leaves a margin of 3%
        axes.imshow(image, extent=(-width / 2, width / 2, -height / 2, height / 2))
        axes.set(xlim=(-half_side, half_side), ylim=(-half_side, half_side))
    background = LIGHT_BACKGROUND if image is None else background_for(image)
    axes.set(xticks=[], yticks=[], box_aspect=1, facecolor=background)
    use_fallback_fonts(axes.set_xlabel(caption, fontsize=CAPTION_SIZE, color=INK, labelpad=2))
    axes.spines[:].set(visible=frame_color is not None, color=frame_color or FAINT, linewidth=1.8)


def as_numpy(values: Any) -> np.ndarray:
    """Return a NumPy, CuPy or PyTorch array as a NumPy array on the host, without any gradient."""
    return to_host(as_array(detached(values)))


def downscale(image: np.ndarray, max_side: int = 400) -> np.ndarray:
    """Return a uint8 image scaled down, if necessary, to at most `max_side` pixels on each side."""
    thumbnail = Image.fromarray(image)
    thumbnail.thumbnail((max_side, max_side))
    return np.asarray(thumbnail)


def overlay_masks(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return an RGB image of two (H, W) masks on white: `a` in orange and `b` in blue, mixing like inks."""
    image = np.ones((*a.shape, 3), np.float32)
    for mask, color in (a, ORANGE), (b, BLUE):
        memberships = mask.clip(0, 1) if mask.dtype.kind == "f" else mask != 0
        image *= 1 - memberships[..., None] * (1 - np.array(to_rgb(color)))
    return image


def show_polar(
    axes: Any, histogram: np.ndarray, color: Any = BLUE, tick_labels: Sequence[str] = ("",) * 4
) -> None:
    """Draw a histogram of directions on polar axes. `tick_labels` go to the right, top, left and bottom."""
    angles = np.linspace(0, 2 * np.pi, len(histogram) + 1)
    closed_curve = np.append(histogram, histogram[0])
    axes.fill(angles, closed_curve, color=color, alpha=0.35, linewidth=0)
    axes.plot(angles, closed_curve, color=color, linewidth=1.1)
    axes.set_xticks(np.arange(4) * np.pi / 2, tick_labels, fontsize=8)
    axes.tick_params(labelbottom=any(tick_labels))
    axes.set(yticks=[], ylim=(0, 1.05 * closed_curve.max() or 1))
    axes.grid(color=GRID, linewidth=0.6)
    axes.spines["polar"].set(color=GRID)
