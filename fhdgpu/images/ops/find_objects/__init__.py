"""Telling an object from its background.

The steps, listed below, work in integers, so that every device finds the same object. Levels are
those of 8-bit pixels. Unless a comment says otherwise, thresholds were tuned on bench/backgrounds.py.

These terms are used throughout:

- The *ring* is 64 sample pixels around the image's border.
- The *model* gives the background's color at each pixel. It is fitted to the ring.
- A *frame* is a thin band of another color around the image, which is skipped.
- A pixel's *distance* is how far its color is from the model's. Up to the *tolerance*, it counts as the same color.
- A pixel's *tint* is how far its color is from the background's at the same lightness. A shadow has little.
- *Curvature* is the second difference of lightness. It is high on an edge and low in a soft shadow.
- *Bare* background is close to the model and has no edge.
- A *legend* is a scale bar, ruler, caption or label along an edge of the image. It is no part of the object.
- A *strip* is a legend that covers a whole side, as the caption of a micrograph or of a video frame does.
- A region's *stroke width* is twice its area over the length of its contour: the thickness of a line or a bar.

1. Model. A plane and a vignette are fitted, for each channel, to 64 samples around the border, without outliers. The
   samples' median distance from the model sets a tolerance. If too few are within it, there is no plain background. A
   colored background is judged by hue, unless it has no folds and the image's middle shares that hue.
2. Silhouettes have one other color, and are cut halfway to it. Lossless cut-outs on a flat color are thresholded too.
   Both skip steps 3 to 5.
3. Bare background is flooded from the border. It is close to the model, and has no edge: the second difference of its
   lightness is no more than the card's grain and JPEG's ringing explain.
4. Shadows have the background's tint at 0.3 to 1.3 times its lightness, and no edge. A flood would pour through any
   gap in a gray object's outline, so a pixel must see bare background along at least two of eight straight rays.
5. Edges are trimmed: the background advances by up to four pixels while lightness stays within 30% of the local
   contrast. If little but gray is left after that, a blurred object was taken for a shadow, and the tolerance alone
   decides.
6. Legends. The components that lie wholly within a quarter of the longer side of an edge are dropped if their joint
   box is twice as long as deep, has a clear margin, and they either fill 7/8 of it or have strokes at most 2/3 as
   wide as the rest's. A stroke's width is twice the area over the contour's length.
7. Pieces. Holes are filled, and `object` chooses among the pieces. On a grainy, uneven or colored background, the
   result is refused if its outline is long for its area and it runs off several sides.
"""

from enum import IntEnum

import numpy as np

from fhdgpu.runtime import Backend, Batch, operation


class BackgroundSearch(IntEnum):
    """What `find_objects` is asked to do with one image."""

    MASK_GIVEN = 0  # leave its mask as it is
    AT_BORDER = 1  # look for a background at the border
    INSIDE_FRAME = 2  # the same, but first skip a thin frame if there is one


class ModelField(IntEnum):
    """The fields of a background's model. The first four each start three numbers: red, green and blue.

    With u and v from −64 to 64 inside the frame, the background's color in sixteenths of a level is
    mean + slope_x · u / 64 + slope_y · v / 64 + vignette · (u² + v² − RING_RADIUS_SQUARED) / 4096.
    """

    MEAN = 0
    SLOPE_X = 3
    SLOPE_Y = 6
    VIGNETTE = 9
    FRAME_WIDTH = 12  # in pixels, or 0 if there is no frame to skip
    IS_COLORED = 13  # 1 if the background is far from gray
    BY_HUE = 14  # 1 if it is judged by its hue, which its folds and shadows keep
    MODEL_FIELDS = 15


class BackgroundPlane(IntEnum):
    """The byte planes that kernels pass on. The first seven are the CPU's `BytePlanes`, which describes them."""

    DISTANCE = 0
    LIGHTNESS = 1
    TINT = 2
    SMOOTH = 3
    CONTRAST = 4
    MAX_TINT = 5
    SPARE = 6
    TRAITS = 7  # a bit for each of the CPU's `BitPlanes`
    INSIDE = 8  # 1 on the object so far


class VerdictField(IntEnum):
    """What kernels pass on about one image. The CPU's `BackgroundVerdict` and `ShadowThresholds` describe them."""

    KIND = 0  # a `Finding`
    TOLERANCE = 1
    BARE_TOLERANCE = 2
    IS_CLEAN = 3
    IS_UNEVEN = 4
    SPACING = 5
    MAX_CURVATURE = 6
    SHADOW_TINT = 7
    DARKEST = 8
    LIGHTEST = 9
    DARKEST_HALO = 10
    IS_LOST = 11  # 1 if shadows were given up on, because the object was lost with them


class ReportField(IntEnum):
    """The fields that `find_objects` returns for each image. The first four are the object's bounding box."""

    TOP = 0
    LEFT = 1
    HEIGHT = 2
    WIDTH = 3
    FINDING = 4  # a `Finding`
    FRAMED = 5  # 1 if a frame was skipped
    FLAGS = 6  # a sum of `ObjectFlag` values


class ObjectFlag(IntEnum):
    """The bits of `Objects.flags`."""

    SEVERAL = 1  # the image holds separate objects of similar size, whichever of them were kept
    DOUBTFUL = 2  # the background's removal may have gone wrong, or was given up


# The ring, and fitting the model to it.

RING_SAMPLES = 64
SAMPLES_PER_SIDE = RING_SAMPLES // 4
_ALONG_SIDE = np.arange(-64, 64, 8)
_AT_EDGE = np.full(SAMPLES_PER_SIDE, 64)
#: The samples' coordinates, clockwise from the top left corner.
RING_U = np.concatenate([_ALONG_SIDE, _AT_EDGE, -_ALONG_SIDE, -_AT_EDGE])
RING_V = np.concatenate([-_AT_EDGE, _ALONG_SIDE, _AT_EDGE, -_ALONG_SIDE])
#: The mean of u² + v² over the ring.
RING_RADIUS_SQUARED = 5472
#: |u| + |v| reaches this for the 12 samples at and beside the corners, which an object seldom covers.
CORNER_REACH = 120
#: The rank of the median among those 12 samples.
CORNER_MEDIAN_RANK = 6
#: This many of those samples make three corners, and this many make all four, less a stray or two.
THREE_CORNERS = 9
ALL_CORNERS = 10
#: The rank of the residual by which a flat color is compared with the fitted model.
NEARLY_HALF = 28
#: As many samples as three sides have, less a few.
THREE_SIDES = 43
#: A background has no folds if this many samples are within `MIN_TOLERANCE` of its model.
NEARLY_ALL = 60
#: Samples further from the model than these are taken for the object, in three successive fits.
FIRST_OUTLIER = 64
SECOND_OUTLIER = 32
THIRD_OUTLIER = 20
#: A band this light around a colored area is the margin around a box, and no frame around a card.
LIGHT_MARGIN = 200

# Judging the background. Its *noise* is the median distance of the ring's samples.

#: COIL's backdrop strays from its padding by this much.
MIN_TOLERANCE = 14
#: A background with more noise than this is not plain.
MAX_NOISE = 17
#: The same for a colored background. Fur and foliage are one hue too, but less evenly.
MAX_HUE_NOISE = 9
#: A card with at most this much noise may be lit less evenly than the model allows.
MAX_UNEVEN_NOISE = 7
#: The light on a colored background, in 256ths, may range from a shadow's to that of glare.
SHADOW_LIGHT = 100
GLARE_LIGHT = 440
#: Colors this close count as one.
SAME_TONE = 24
#: Multiples of this number, modulo an image's size, fall all over the image.
SCATTER_STEP = 2654435761
#: How many such pixels are checked to tell whether a silhouette has one color.
SCATTER_SAMPLES = 512
#: Up to at least this distance a pixel may be bare background, which is followed through any gap.
MIN_BARE_TOLERANCE = 5

# Edges and shadows. Fractions are in 256ths.

#: Contrast is the range of lightness within this many pixels.
CONTRAST_RADIUS = 3
#: More contrast than this means that a strong edge is near.
STRONG_CONTRAST = 64
#: JPEG's ringing reaches this much further from an edge, with this fraction of the edge's contrast.
RINGING_REACH = 4
RINGING_FRACTION = 11
#: Curvature is measured over 2 pixels on each side, and over 3 if the image's shorter side is above this.
SMALL_SIDE = 200
#: The ring on which the background's grain is measured lies this far inside, where curvature is defined.
GRAIN_INSET = 4
#: This much curvature is never an edge, however smooth the background is.
MIN_EDGE_CURVATURE = 2
#: On a background darker than this, cloth and sensor make steps of up to `MIN_TOLERANCE`, and what
#: is darker still is a black part of the object, not a halo.
DARK_LEVEL = 64
#: Shadows and glare leave the background between these fractions of its lightness.
DARKEST_FRACTION = 77
LIGHTEST_FRACTION = 333
#: The background advances this many pixels into the blur of an edge, as long as lightness stays within a
#: fraction of the contrast, and tint within a fraction of the greatest tint nearby.
TRIM_STEPS = 4
TRIM_FRACTION = 77
TRIM_TINT_FRACTION = 102

# Connected components.

#: A component this many times smaller than the largest is a speck, and is dropped.
SPECK_RATIO = 50
#: Components within this factor in area count as several objects.
SIMILAR_SIZE_RATIO = 4
#: An object this many times smaller than its image is doubtful.
TINY_RATIO = 500
# Raggedness is the contour's length over the square root of the area. A disk has 3.2, and a butterfly 5 to 6.
COMPACT = 5  # on an unevenly lit card, only an object below this is trusted
RAGGED = 7  # from here on, what runs off three sides of the image is no object
VERY_RAGGED = 12  # from here on, two sides are enough
#: A *fine* region's stroke width is at most the image's longer side over this. So are Omniglot's strokes.
FINE_RATIO = 16
#: A fine component that is this many times as long as it is wide is a stroke of a drawing.
STROKE_ELONGATION = 5

# Legends. The thresholds were chosen on scans of plankton with scale bars, shop images and handwriting.

#: A legend lies within the image's longer side over this of an edge.
LEGEND_BAND_RATIO = 4
#: Nothing else comes closer to its bounding box than the image's shorter side over this.
LEGEND_GAP_RATIO = 32
#: The contour of print is this many times as long as its box is deep. Two dots side by side have less.
LEGEND_CONTOUR_RATIO = 7
#: A solid rectangle that is fewer pixels deep than this may be a stroke of a small character, and is no ruler.
MIN_RULER_DEPTH = 6


class Finding(IntEnum):
    """This says how `find_objects` found the object of one image."""

    GIVEN = 0  # the image came with a mask
    WHOLE = 1  # no background was found, so the object is the whole image
    SILHOUETTE = 2  # every pixel near the background's color is background
    SURROUNDED = 3  # only such pixels that are connected to the border are background


class Keep(IntEnum):
    """This says which connected components of an image's foreground make its object."""

    ALL = 0  # all except specks, and scale bars, rulers, captions and labels along an edge
    LARGEST = 1
    CENTRAL = 2  # the one with most weight near the image's center
    WITH_SPECKS = 3  # all


@operation
def find_objects(
    backend: Backend, pixels: Batch, masks: Batch, searches: np.ndarray, keep: Keep
) -> np.ndarray:
    """Separate each image's object from a plain background, and write its mask with ones on the object.

    `pixels` is uint8 RGB, and `masks` uint8 of the same shapes. `searches` has a uint8 `BackgroundSearch` for
    each image, which says where to look for the background, or that the mask is given and stays as it is.
    `keep` says which connected components of the foreground make the object.

    Returns (images, `ReportField`) int64: the object's bounding box, how it was found, and flags for doubtful
    results.
    """
