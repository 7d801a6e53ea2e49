"""Telling the object from the background in a mask's image.

A mask's file does not say how it is meant. Two things are decided from its pixels: which color is the
background, and whether the other levels are labels, which all count, or a soft edge, which counts from one half.
"""

import numpy as np
from PIL import Image

from .conversion import upright
from .errors import ImageError

_REMEDY = "save it with 0 for the background and 1 for the object, or with a transparent background"
_LOSSY_FORMATS = ("JPEG", "MPO", "AVIF", "HEIF")
_SMALL_LABELS = 64  # No soft mask stays below this level.
_SOFT_PEAK = 192  # A soft mask that stays below this level has many levels.
_NEARLY_WHITE = 0.8
_FRINGE_WIDTH = 2  # Antialiasing spreads an edge over at most this many pixels.
_SMALL_AREA = 10_000  # JPEG noise can fill a region of fewer pixels.
_NOISE = 1 / 16  # The fraction of the contrast within which lossy compression moves flat areas.


def to_mask(image: Image.Image, *, is_drawing: bool = False) -> np.ndarray:
    """Return the object in a mask's image as (H, W) booleans.

    With transparency, the object is what is opaque. Otherwise it is what differs from the background, which is
    black unless white surrounds the rest, or nothing is black. With `is_drawing`, a background is expected to
    fill most of the border, wherever the shape lies.
    """
    is_lossy = image.format in _LOSSY_FORMATS or image.info.get("is_lossy", False)
    image = upright(image)
    if image.has_transparency_data:
        alpha = np.asarray(image.convert("RGBA").getchannel("A"))
        opaque = alpha > alpha.max() // 2
        if not opaque.all():
            return opaque
    channels = _integer_channels(image)
    if len(channels) > 1 and _is_photograph(channels):
        return _cut_out(channels, is_lossy)
    has_class_colors = image.mode == "P" and len(channels) > 1

    def differs_from(background: np.ndarray) -> np.ndarray:
        """Return the object if the background has this color."""
        contrast = _contrast(channels, background)
        return contrast > 0 if has_class_colors else _threshold(contrast, is_lossy)

    # In the usual mask, most of the border is black.
    black = np.zeros(len(channels), channels.dtype)
    border = _border(channels)
    if 2 * np.count_nonzero(border) < border.shape[1]:
        return differs_from(black)
    border_color = np.sort(border)[:, border.shape[1] // 2]  # The median of each channel.
    levels = _contrast(channels, black)
    darkest = channels.reshape(len(channels), -1)[:, levels.argmin()]
    if not _contrast(channels, darkest).any():  # The mask has a single color.
        return levels > 0
    # In a trimap, 2 is the background. The object, 1, and the band around it, 3, both count.
    if _is_trimap(levels):
        return levels != 2

    # The background is the border's color if that is the darkest or surrounds the rest, and otherwise the darkest.
    peak = int(levels.max())
    has_black = darkest.max() <= (0 if peak < _SMALL_LABELS else _NOISE * peak)
    if border_color.max() == darkest.max():
        return differs_from(border_color)
    is_white = border_color.min() >= _NEARLY_WHITE * (255 if peak <= 255 else 65535)
    if not has_black or (is_white and not _has_outlined_labels(levels)):
        inside = differs_from(border_color)
        # A drawing's shape may cover up to a quarter of the border.
        is_object = _border(inside).mean() < 0.25 if is_drawing else _is_surrounded(inside)
        if is_object:
            return inside
    inside = differs_from(darkest)
    if not has_black and _border(inside).mean() > 0.5 and _has_many_labels(levels, is_lossy):
        raise ImageError(f"no label is 0, and none is clearly the background; {_REMEDY}")
    return inside


def _integer_channels(image: Image.Image) -> np.ndarray:
    """Return (1 or 3, H, W) integers from 0. A gray image has one channel, however it was saved."""
    if image.mode == "L" or image.mode.startswith("I;16"):
        return np.asarray(image)[None]
    if image.mode in ("I", "F"):
        levels = np.nan_to_num(np.asarray(image), posinf=0).clip(0)
        if image.mode == "F" and (levels != np.rint(levels)).any():
            levels = np.rint(levels / levels.max() * 65535)
        return levels.astype(np.int64)[None]
    if image.mode == "1":
        return np.asarray(image).view(np.uint8)[None]  # Pillow's true is 255.
    channels = np.stack([np.asarray(band) for band in image.convert("RGBA").split()[:3]])
    return channels[:1] if (channels[1:] == channels[0]).all() else channels


def _contrast(channels: np.ndarray, color: np.ndarray) -> np.ndarray:
    """Return each pixel's largest difference from a color in any channel."""
    if color.any():
        color = color[:, None, None]
        channels = np.maximum(channels, color) - np.minimum(channels, color)
    return channels[0] if len(channels) == 1 else channels.max(axis=0)


def _border(raster: np.ndarray) -> np.ndarray:
    """Return the outermost pixels of (..., H, W) along one axis."""
    return np.concatenate([raster[..., 0, :], raster[..., -1, :], raster[..., 0], raster[..., -1]], axis=-1)


def _count_contacts(a: np.ndarray, b: np.ndarray) -> int:
    """Count the pairs of adjacent pixels with one in each of two disjoint regions."""
    pairs = (a[1:] & b[:-1], a[:-1] & b[1:], a[:, 1:] & b[:, :-1], a[:, :-1] & b[:, 1:])
    return sum(int(np.count_nonzero(pair)) for pair in pairs)


def _is_photograph(channels: np.ndarray) -> bool:
    """Return whether much of a color image is in middle tones that are flat nowhere, as no mask's colors are.

    `channels` is (3, H, W), from 0 to 255. A middle tone has its darkest channel between 16 and 240. A photograph has
    those in a tenth of its pixels and at least `_SMALL_AREA`, and somewhere its channels differ by 32 or more. Under
    90% of its middle tones equal their neighbors, and under 10% lie in wider even areas.
    """
    lightest = channels.max(axis=0)
    darkest = channels.min(axis=0)
    middle = (darkest > 16) & (darkest < 240)
    if middle.sum() < max(middle.size // 10, _SMALL_AREA) or (lightest - darkest).max() < 32:
        return False
    return _flat(lightest)[middle].mean() < 0.9 and _plateaus(lightest, 1)[middle].mean() < 0.1


def _cut_out(channels: np.ndarray, is_lossy: bool) -> np.ndarray:
    """Return the object in a photograph whose background was painted pure black or white.

    `channels` is (3, H, W) uint8. The background is whichever of the two fills over half of the border, within 2
    levels if the file's compression is lossy. If neither does, raise an ImageError.
    """
    for level in (0, 255):
        contrast = _contrast(channels, np.full(len(channels), level, np.uint8))
        if (_border(contrast) <= (2 if is_lossy else 0)).mean() > 0.5:
            return contrast > (255 * _NOISE if is_lossy else 0)
    raise ImageError("it is a color photograph, not a mask")


def _is_trimap(levels: np.ndarray) -> bool:
    """Return whether 1 is the object, 2 the background and 3 a band between them, as in Oxford-IIIT Pet."""
    if levels.min() != 1 or levels.max() != 3:
        return False
    ones, twos, threes = (levels == label for label in (1, 2, 3))
    # The band must separate the two: the background touches it over four times as often as it touches the object.
    return 4 * _count_contacts(ones, twos) < _count_contacts(threes, twos)


def _has_outlined_labels(levels: np.ndarray) -> bool:
    """Return whether there are small labels, and 255 for outlines and what to ignore, as in PASCAL VOC."""
    others = levels[levels != 255]
    return levels.max() == 255 and 0 < others.max(initial=0) < _SMALL_LABELS and others.min() == 0


def _has_many_labels(levels: np.ndarray, is_lossy: bool) -> bool:
    """Return whether there are flat regions at levels between the darkest and the lightest.

    That is, over 90% of the pixels at such levels equal their neighbors in a row or a column, as a soft edge's do
    not. After lossy compression, the answer is always no.
    """
    between = (levels > levels.min()) & (levels < levels.max())
    return not is_lossy and between.any() and _flat(levels)[between].mean() > 0.9


def _is_surrounded(inside: np.ndarray) -> bool:
    """Return whether a region is an object amid the rest, and not the background of an object that fills the frame.

    The thresholds below invert none of COCO's objects, even cropped to their boxes, and refuse where in doubt.
    """
    # `inside` is (H, W) booleans. A region that covers half of the image's border is not surrounded.
    height, width = inside.shape
    on_border = _border(inside)
    if on_border.mean() >= 0.5:
        return False
    # A line drawn around the image is no background.
    if min(height, width) > 16 * _FRINGE_WIDTH:
        inset = inside[_FRINGE_WIDTH:-_FRINGE_WIDTH, _FRINGE_WIDTH:-_FRINGE_WIDTH]
        if _border(inset).mean() > 0.9:
            return False
    if not on_border.any():
        return True
    # A background in the corners or along a side has half of its contour on the border. An object has little.
    contour_on_border = on_border.sum() / (on_border.sum() + _count_contacts(inside, ~inside))
    n_corners = inside[[0, 0, -1, -1], [0, -1, 0, -1]].sum()
    if contour_on_border >= 0.4 or n_corners >= 3:
        return False
    # The center is the middle third of each side. A region with little contour on the border and no corner is an
    # object if it fills most of the center, or hardly touches the border.
    holds_center = inside[height // 3 : height - height // 3, width // 3 : width - width // 3].mean() > 0.5
    if contour_on_border < 0.2 and n_corners == 0 and (holds_center or on_border.mean() < 0.05):
        return True
    if not holds_center and n_corners > 0:
        return False
    raise ImageError(f"either its light or its dark part could be the object; {_REMEDY}")


def _threshold(contrast: np.ndarray, is_lossy: bool) -> np.ndarray:
    """Return the object, given each pixel's difference from the background.

    `contrast` is (H, W) integers. Pixels over half of its peak are "strong", and are always object. The other nonzero
    ones are "faint". They count if they are labeled regions of their own, but not if they are a soft edge or
    compression noise.
    """
    peak = int(contrast.max())
    if peak < _SMALL_LABELS:
        return contrast > 0
    strong = contrast > peak // 2
    if np.count_nonzero(strong) == np.count_nonzero(contrast):
        return strong
    nonzero = contrast > 0
    faint = nonzero & ~strong
    if not is_lossy and (_has_outlined_labels(contrast) or _are_labels(contrast, faint, strong)):
        return nonzero
    # Labels that were compressed or smoothly resized are still flat inside. The faintest sets the threshold.
    clear = faint & (contrast > _NOISE * peak)
    # Faint regions count only with a twentieth of the strong area, and 16 pixels. A quarter of their pixels must also
    # be on plateaus, which are even to within about one 8-bit level.
    min_area = max(int(np.count_nonzero(strong)) // 20, 16)
    if np.count_nonzero(clear) < min_area:
        return strong
    plateaus = contrast[clear & _plateaus(contrast, peak // 255 or 1)]
    if len(plateaus) < max(min_area, int(np.count_nonzero(clear)) // 4):
        return strong
    # Cut at half of the faintest label's level. The 5th percentile stands for that, to ignore stray pixels.
    return contrast > np.percentile(plateaus, 5) / 2


def _are_labels(contrast: np.ndarray, faint: np.ndarray, strong: np.ndarray) -> bool:
    """Return whether the faint pixels are regions of their own, and not a soft edge or compression noise.

    `contrast` is each pixel's difference from the background. `strong` marks those over half of its peak, and `faint`
    the other nonzero ones. Labels have few levels, or are mostly flat and reach beyond a thin fringe around the
    strong pixels.
    """
    has_few_levels = len(np.unique(contrast[faint])) <= 3
    if has_few_levels and contrast.max() < _SOFT_PEAK:
        return True
    if _flat(contrast)[faint].mean() < 0.75:
        return False
    if _dilate(strong, _FRINGE_WIDTH)[faint].mean() > 0.9:
        return False
    # A wide blur is flat in places too, but it meets the background only with its very lowest levels.
    background = contrast == 0
    rim = contrast[_dilate(background, 1) & ~background]
    return float(np.median(rim)) > 3 or has_few_levels


def _flat(levels: np.ndarray) -> np.ndarray:
    """Return where a pixel equals both of its neighbors in its row, or both in its column."""
    padded = np.pad(levels, 1, mode="edge")
    in_row = (padded[1:-1, :-2] == levels) & (padded[1:-1, 2:] == levels)
    in_column = (padded[:-2, 1:-1] == levels) & (padded[2:, 1:-1] == levels)
    return in_row | in_column


def _plateaus(levels: np.ndarray, tolerance: int, reach: int = 4) -> np.ndarray:
    """Return where the levels `reach` pixels away in all four directions are within `tolerance` of the pixel's."""
    padded = np.pad(levels, reach, mode="edge")
    before = slice(None, -2 * reach)
    after = slice(2 * reach, None)
    same = slice(reach, -reach)
    around = (levels, padded[before, same], padded[after, same], padded[same, before], padded[same, after])
    return np.ptp(around, axis=0) <= tolerance


def _dilate(region: np.ndarray, steps: int) -> np.ndarray:
    """Grow a region by a pixel in all eight directions, `steps` times."""
    grown = region.copy()
    for lines in (grown, grown.T) * steps:
        lines[1:] |= lines[:-1]
        lines[:-1] |= lines[1:]
    return grown
