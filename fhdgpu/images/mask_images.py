"""Telling the object from the background in a mask, whether it came as a file, a PIL image or an array.

A mask does not say how it is meant. Two things are decided from its pixels alone, so that all of its forms agree:
which color is the background, and whether the other levels are labels, which all count, or a soft edge, which counts
from one half.
"""

import numpy as np
from PIL import Image

from .conversion import DEEP_GRAY_MODES, upright
from .errors import ImageError

_REMEDY = "save it with 0 for the background and 1 for the object, or with a transparent background"
_SMALL_LABELS = 64  # No soft mask stays below this level.
_SOFT_PEAK = 192  # A soft mask that stays below this level has many levels.
_NEARLY_WHITE = 0.8
_FRINGE_WIDTH = 2  # Antialiasing spreads an edge over at most this many pixels.
_SMALL_AREA = 10_000  # JPEG noise can fill a region of fewer pixels.
_NOISE = 1 / 16  # The fraction of the contrast within which lossy compression moves flat areas.
_N_BINS = 32  # A histogram of this many bins has two within the noise.


def to_mask(mask: Image.Image | np.ndarray, is_dark: bool | None = None) -> np.ndarray:
    """Return the object in a mask's image, or in its (H, W) or (H, W, channels) array, as (H, W) booleans.

    With transparency, the object is what is opaque. Otherwise it is what differs from the background, which is
    black unless white surrounds the rest, or nothing is black. `is_dark` says whether masks like this one show their
    object dark on white, if that is known. It settles the masks whose border has both colors.
    """
    channels = _integer_channels(mask)
    if len(channels) in (2, 4):
        opaque = channels[-1] > channels[-1].max() // 2
        if not opaque.all():
            return opaque
        channels = channels[:-1]
    # A gray image has one channel, however it was saved.
    if len(channels) > 1 and (channels[1:] == channels[0]).all():
        channels = channels[:1]
    if len(channels) > 1 and _is_photograph(channels):
        return _cut_out(channels)

    levels = channels.max(axis=0)
    border = border_of(channels)
    if not border.any() and levels.any():  # This is the usual mask.
        return _threshold(levels)
    # In a trimap, 2 is the background. The object, 1, and the band around it, 3, both count.
    if _is_trimap(levels):
        return levels != 2
    colors = channels.reshape(len(channels), -1)
    from_darkest = _contrast(channels, colors[:, levels.argmin()])
    if not from_darkest.any():  # The mask has a single color. A mask of ones is never in doubt.
        return levels <= 1 if is_dark else levels > 0

    # The background is the darkest color, unless it is white or, for lack of black, the border's color.
    peak = int(levels.max())
    lightest = colors[:, channels.min(axis=0).argmax()]
    has_white = lightest.min() >= _NEARLY_WHITE * (255 if peak <= 255 else 65535)
    has_black = levels.min() <= (0 if peak < _SMALL_LABELS else _NOISE * peak)
    border_color = np.sort(border)[:, border.shape[1] // 2]  # The median of each channel.
    is_outlined = has_white and _has_outlined_labels(levels)
    if is_outlined and not is_dark:
        _check_background(levels == 255, levels, "255")
    if has_white and (not is_outlined or _may_be_background(levels == 255, levels)):
        dark = _threshold(_contrast(channels, lightest))
        if _is_the_object(dark, is_dark):
            return dark
    if not has_black and border_color.max() > levels.min():
        surrounded = _threshold(_contrast(channels, border_color))
        if _is_the_object(surrounded, is_dark):
            return surrounded
    inside = _threshold(from_darkest)
    if not has_black and border_of(inside).mean() > 0.5 and _has_many_labels(levels):
        raise ImageError(f"no label is 0, and none is clearly the background; {_REMEDY}")
    return inside


def is_dark_on_white(image: Image.Image) -> bool | None:
    """Return whether a mask, judged alone, shows its object darker than the background, or None if it shows neither."""
    inside = to_mask(image)
    if inside.all() or not inside.any() or image.has_transparency_data:
        return None
    levels = _integer_channels(image).max(axis=0)
    return bool(levels[inside].mean() < levels[~inside].mean())


def _integer_channels(mask: Image.Image | np.ndarray) -> np.ndarray:
    """Return a mask as (channels, H, W) integers from 0. Negative labels and NaN become 0, and fractions 8 bits."""
    if isinstance(mask, Image.Image):
        mode = "RGBA" if mask.has_transparency_data else "L" if mask.mode in ("1", "L") else "RGB"
        mask = upright(mask)
        mask = np.asarray(mask if mask.mode in (mode, *DEEP_GRAY_MODES) else mask.convert(mode))
    channels = np.ascontiguousarray(np.atleast_3d(mask).transpose(2, 0, 1))
    if channels.dtype.kind == "u":
        return channels
    ignored = ~(channels.min(axis=0) >= 0)  # The minimum of a NaN is NaN.
    channels = np.nan_to_num(channels, posinf=0, neginf=0)
    if channels.dtype.kind != "f" or (channels == np.rint(channels)).all():
        _check_background(ignored, channels.max(axis=0), "a negative label or NaN")
        return channels.clip(0).astype(np.int64)
    peak = float(channels.max())
    # Resampling overshoots a little below zero, but scores such as logits go far below.
    if channels.min() < -0.1 * max(peak, 0):
        raise ImageError("the mask holds negative scores; threshold them, as in `mask > 0`")
    # A probability that is nowhere one half shows no object.
    scale = 255 / max(peak, 1) if peak >= 0.5 else 0
    return np.rint(channels.clip(0).astype(np.float32) * scale).astype(np.uint8)


def _contrast(channels: np.ndarray, color: np.ndarray) -> np.ndarray:
    """Return each pixel's largest difference from a color in any channel."""
    if color.any():
        color = color[:, None, None]
        channels = np.maximum(channels, color) - np.minimum(channels, color)
    return channels[0] if len(channels) == 1 else channels.max(axis=0)


def border_of(raster: np.ndarray) -> np.ndarray:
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


def _cut_out(channels: np.ndarray) -> np.ndarray:
    """Return the object in a photograph whose background was painted pure black or white.

    `channels` is (3, H, W), from 0 to 255. The background is whichever of the two fills over half of the border,
    within 2 levels. If neither does, raise an ImageError.
    """
    for level in (0, 255):
        contrast = _contrast(channels, np.full(len(channels), level, np.uint8))
        if (border_of(contrast) <= 2).mean() > 0.5:
            # After lossy compression, it is faint noise that meets the pure background, and not the object.
            is_noisy = _rim_level(contrast) <= 255 * _NOISE
            return contrast > (255 * _NOISE if is_noisy else 0)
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
    has_small_levels = levels.max() == 255 and 0 < others.max(initial=0) < _SMALL_LABELS and others.min() == 0
    # Labels are flat, unlike the noise in a matte's background.
    return has_small_levels and _flat(levels)[(levels > 0) & (levels < 255)].mean() > 0.75


def _may_be_background(ignored: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether the pixels with a label for "ignore" may be the background instead, and 0 a class.

    That is so if they hold more of the border than 0 does, and a tenth of the image, which outlines do not.
    """
    if ignored.mean() < 0.1:
        return False
    zeros = (labels == 0) & ~ignored
    return bool(zeros.any() and border_of(ignored).sum() > border_of(zeros).sum())


def _check_background(ignored: np.ndarray, labels: np.ndarray, name: str) -> None:
    """Raise an ImageError if the `ignored` pixels could be the background, or padding around a background of 0."""
    if _may_be_background(ignored, labels):
        raise ImageError(f"either 0 or {name} could be the background; {_REMEDY}")


def _has_many_labels(levels: np.ndarray) -> bool:
    """Return whether there are flat regions at levels between the darkest and the lightest.

    That is, over 90% of the pixels at such levels equal their neighbors in a row or a column, as a soft edge's do
    not.
    """
    between = (levels > levels.min()) & (levels < levels.max())
    return between.any() and _flat(levels)[between].mean() > 0.9


def _is_the_object(dark: np.ndarray, is_usual: bool | None) -> bool:
    """Return whether a mask's (H, W) dark part is the object, and not the background of a light object.

    `is_usual` says whether it is so in masks like this one. If that is None and the mask is in doubt, raise an
    ImageError. The thresholds neither invert nor refuse any white object of COCO's sample, even cropped to its box.
    """
    height, width = dark.shape
    on_border = border_of(dark).mean()
    # A line drawn around the image is no background.
    inset = dark[_FRINGE_WIDTH:-_FRINGE_WIDTH, _FRINGE_WIDTH:-_FRINGE_WIDTH]
    is_framed = on_border < 0.5 and min(height, width) > 16 * _FRINGE_WIDTH and border_of(inset).mean() > 0.9
    if on_border == 1 or is_framed:
        return False
    n_corners = dark[[0, 0, -1, -1], [0, -1, 0, -1]].sum()
    if is_usual or (n_corners == 0 and on_border < 0.05):
        return True
    if n_corners >= 3:
        return False
    # An object that is cropped to its box tends to be in one piece, to fill the middle third of each side, and to cut
    # its background into pieces.
    in_center = dark[height // 3 : height - height // 3, width // 3 : width - width // 3].mean()
    dark_share, light_share = _share_of_largest_piece(dark), _share_of_largest_piece(~dark)
    is_surrounded = n_corners == 0 and on_border < 0.5
    if is_surrounded and in_center > 0.5 and (dark_share > light_share or on_border < 1 / 8):
        return True
    may_be_cropped = dark_share > light_share and (on_border < 0.5 or in_center > 0.9)
    if is_usual is None and (is_surrounded or may_be_cropped):
        raise ImageError(f"either its light or its dark part could be the object; {_REMEDY}")
    return False


def _share_of_largest_piece(region: np.ndarray) -> float:
    """Return the fraction of a region's area that its largest 8-connected component has."""
    import cv2  # This is slow to import, and most masks never need it.

    _, pieces = cv2.connectedComponents(region.view(np.uint8))
    areas = np.bincount(pieces[region], minlength=1)
    return float(areas.max() / max(areas.sum(), 1))


def _threshold(contrast: np.ndarray) -> np.ndarray:
    """Return the object, given each pixel's difference from the background.

    `contrast` is (H, W) integers. Pixels over half of its peak are "strong", and are always object. The other nonzero
    ones are "faint". They count if they are labeled regions of their own or the dark parts of a cut-out, but not if
    they are a soft edge or compression noise.
    """
    peak = int(contrast.max())
    if peak < _SMALL_LABELS:
        return contrast > 0
    strong = contrast > peak // 2
    if np.count_nonzero(strong) == np.count_nonzero(contrast):
        return strong
    nonzero = contrast > 0
    faint = nonzero & ~strong
    if _has_outlined_labels(contrast) or _are_labels(contrast, faint, strong):
        return nonzero
    # A wide soft edge and compression noise fade into the background, and a narrow soft edge stays beside it.
    if _rim_level(contrast) > _NOISE * peak and _dilate(~nonzero, _FRINGE_WIDTH)[faint].mean() < 0.5:
        return nonzero
    # Faint regions count only with a twentieth of the strong area, and 16 pixels.
    min_area = max(int(np.count_nonzero(strong)) // 20, 16)
    return contrast > _faintest_label(contrast, peak, min_area) // 2


def _faintest_label(contrast: np.ndarray, peak: int, min_area: int) -> int:
    """Return the level of the faintest label in a mask that was compressed or smoothly resized, or else `peak`.

    A label is a mode of the histogram: a bin with `min_area` pixels in even surroundings, and with twice as many of
    those as some fainter bin has pixels at all. Soft edges and noise have no mode, since they thin out toward one half.
    """
    bins = (contrast * np.float32(_N_BINS / peak)).astype(np.uint8)
    counts = np.bincount(bins.ravel(), minlength=_N_BINS)
    is_even = _plateaus(contrast, 2 * _NOISE * peak, reach=1)
    even_counts = np.bincount(bins[is_even], minlength=_N_BINS)
    # The noise of a label above three quarters of the peak does not reach down to one half.
    for label in range(int(_NOISE * _N_BINS), _N_BINS * 3 // 4):
        if even_counts[label] >= max(min_area, 2 * counts[:label].min()):
            return int((label + 0.5) * peak / _N_BINS)
    return peak


def _are_labels(contrast: np.ndarray, faint: np.ndarray, strong: np.ndarray) -> bool:
    """Return whether the faint pixels are regions of their own, and not a soft edge or compression noise.

    `contrast` is each pixel's difference from the background. `strong` marks those over half of its peak, and `faint`
    the other nonzero ones. Labels have few levels, or are mostly flat and reach beyond a thin fringe around the
    strong pixels.
    """
    faint_levels = np.unique(contrast[faint])
    has_few_levels = len(faint_levels) <= 3
    is_above_noise = faint_levels[0] > _NOISE * contrast.max()
    if has_few_levels and contrast.max() < _SOFT_PEAK:
        return True
    if _flat(contrast)[faint].mean() < 0.75 and not (has_few_levels and is_above_noise):
        return False
    if _dilate(strong, _FRINGE_WIDTH)[faint].mean() > 0.9:
        return False
    # A wide blur is flat in places too, but it meets the background only with its very lowest levels.
    return _rim_level(contrast) > 3 or has_few_levels


def _rim_level(contrast: np.ndarray) -> float:
    """Return the median of the nonzero levels that are next to a zero, or 0 if there are none."""
    rim = contrast[_dilate(contrast == 0, 1) & (contrast > 0)]
    return float(np.median(rim)) if len(rim) else 0


def _flat(levels: np.ndarray) -> np.ndarray:
    """Return where a pixel equals both of its neighbors in its row, or both in its column."""
    padded = np.pad(levels, 1, mode="edge")
    in_row = (padded[1:-1, :-2] == levels) & (padded[1:-1, 2:] == levels)
    in_column = (padded[:-2, 1:-1] == levels) & (padded[2:, 1:-1] == levels)
    return in_row | in_column


def _plateaus(levels: np.ndarray, tolerance: float, reach: int = 4) -> np.ndarray:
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
