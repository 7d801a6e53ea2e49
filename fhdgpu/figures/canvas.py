"""What the figures share: colors, picture tiles, polar plots, and text that stays text."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from ..outputs import printable

INK, FAINT, BLUE, ORANGE, GREEN, RED = "#22262b", "#8a9099", "#2f6fbd", "#e08a1e", "#2a9356", "#cf3a34"
TILE = 1.25  # inches
# A tile is light, unless much of its object would then be too pale to see.
_LIGHT_TILE, _DARK_TILE = "#eef0f3", "#6b7380"
_PALE_LEVEL = 205
_PALE_SHARE = 0.3


def new_figure(width: float, height: float) -> Figure:
    """Without pyplot, so that nothing global changes and no window opens."""
    return Figure(figsize=(width, height), dpi=130, layout="constrained")


def write_figure(figure: Figure, file: Path | IO[bytes], kind: str) -> None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of letters that the font lacks
        figure.savefig(file, format=kind)


def figure_text(text: Any, longest: int = 60) -> str:
    """Users' text, shortened at its start; Matplotlib would read dollar signs as mathematics."""
    shown = printable(text)
    return ("…" + shown[1 - longest :] if len(shown) > longest else shown).replace("$", r"\$")


def is_pale(picture: np.ndarray) -> bool:
    """Return whether an RGB or RGBA image, or else the outline of its opaque part, is largely near white."""
    if picture.ndim != 3:
        return False
    pale = picture[..., :3].min(axis=2) > _PALE_LEVEL
    inside = np.pad(picture[..., 3] > 0 if picture.shape[2] == 4 else np.ones_like(pale), 1)
    outline = inside[1:-1, 1:-1] & ~(
        inside[:-2, 1:-1] & inside[2:, 1:-1] & inside[1:-1, :-2] & inside[1:-1, 2:]
    )
    return any(part.any() and pale[part].mean() > _PALE_SHARE for part in (inside[1:-1, 1:-1], outline))


def show_tile(axes: Any, picture: np.ndarray | None, caption: str = "", color: str | None = None) -> None:
    """A picture centered in a square, with a frame in `color`."""
    if picture is None:
        axes.text(
            0.5,
            0.5,
            "no object,\nor no file",
            ha="center",
            va="center",
            color=FAINT,
            fontsize=7,
            transform=axes.transAxes,
        )
    else:
        height, width = picture.shape[:2]
        half = max(height, width) * 0.53
        axes.imshow(picture, extent=(-width / 2, width / 2, -height / 2, height / 2))
        axes.set(xlim=(-half, half), ylim=(-half, half))
    axes.set(
        xticks=[],
        yticks=[],
        box_aspect=1,
        facecolor=_DARK_TILE if picture is not None and is_pale(picture) else _LIGHT_TILE,
    )
    axes.set_xlabel(caption, fontsize=6.5, color=INK, labelpad=2)
    axes.spines[:].set(visible=color is not None, color=color or FAINT, linewidth=1.8)


def downscale(picture: np.ndarray, side: int = 400) -> np.ndarray:
    image = Image.fromarray(picture)
    image.thumbnail((side, side))
    return np.asarray(image)


def show_polar(
    axes: Any, histogram: np.ndarray, color: Any = BLUE, labels: Sequence[str] = ("",) * 4
) -> None:
    angles = np.linspace(0, 2 * np.pi, len(histogram) + 1)
    closed = np.append(histogram, histogram[0])
    axes.fill(angles, closed, color=color, alpha=0.35, linewidth=0)
    axes.plot(angles, closed, color=color, linewidth=1.1)
    axes.set_xticks(np.arange(4) * np.pi / 2, labels, fontsize=8)
    axes.set(yticks=[], ylim=(0, 1.05 * closed.max() or 1))
    axes.grid(color="#d5d9de", linewidth=0.6)
    axes.spines["polar"].set(color="#d5d9de")
