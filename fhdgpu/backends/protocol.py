"""The operations that a backend provides. They are only the hot loops, each over a whole batch.

What is typed `Array` or `Batch` is on the backend's device, in C order. What is typed `np.ndarray` is a small
table on the host. A `Batch` holds rasters of mixed sizes in one flat array, and "pixels" in a shape counts
those of all its rasters. An enum's name in a shape stands for an axis whose entries that enum names. Up to
`histogram_columns`, all backends give the same bits.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from .canvas import Scaling
from .data import Array, Batch, ForceWeights, Keep, Lines
from .distances import DistanceFormula, FeatureMap
from .layers import Normalization
from .pairs import HybridFractions, PairCells
from .relations import Bins, Polygons
from .search import Axes, Nearest, NeighborArrays, Pairs, QueryPoints, RowPoints
from .sizes import Sizes


class Backend(Protocol):
    """This is the interface of the modules `cpu.operations` and `cuda.operations`, which `use_device` chooses
    between.
    """

    #: `numpy` or `cupy`.
    xp: Any
    #: Whether the batches of a job run side by side on the host's threads. Only `backends` itself asks.
    THREADED: bool
    #: How many pixels make one batch.
    BUDGET: int
    #: The other sizes of work that suit this device.
    SIZES: Sizes

    def count_threads(self, n_jobs: int | None = None) -> int:
        """Return how many host threads should share a job on this device, given the caller's `n_jobs`."""

    def holds(self, array: Array) -> bool:
        """Return whether `array` is on this device, so that using it takes no transfer."""

    def to_device(self, array: Array) -> Array:
        """Return an array on this device, in C order and native byte order, without a copy if it is so
        already.
        """

    def table(self, array: np.ndarray) -> Array:
        """Return a small host array on this device, to be read only. A GPU caches it for later calls."""

    def join(self, arrays: Sequence[Array]) -> Array:
        """Concatenate arrays from any devices along their first axis on this one, without holding any here
        twice.
        """

    def wait(self) -> None:
        """Block until the work so far is done. Arrays that outlive a call need it, since any stream may read
        them next.
        """

    def retain(self, owner: Any) -> None:
        """Keep the arrays of `owner` from being freed before the work so far is done."""

    def spare_bytes(self) -> float:
        """Return how many bytes may be copied to the device to stay there."""

    # From images to objects.

    def find_objects(self, pixels: Batch, masks: Batch, searches: np.ndarray, keep: Keep) -> np.ndarray:
        """Separate each image's object from a plain background, and write its mask with ones on the object.

        `pixels` is uint8 RGB, and `masks` uint8 of the same shapes. `searches` has a uint8 `BackgroundSearch`
        for each image, which says where to look for the background, or that the mask is given and stays as it
        is. `keep` says which connected components of the foreground make the object.

        Returns (images, `ReportField`) int64: the object's bounding box, how it was found, and flags for
        doubtful results.
        """

    def bounding_boxes(self, masks: Batch) -> np.ndarray:
        """Return the top, left, height and width of each uint8 mask's non-zero pixels, as (masks, 4) int64.

        An empty mask gets zeros.
        """

    def resample(self, pixels: Batch, masks: Batch, boxes: np.ndarray, shapes: np.ndarray) -> Batch:
        """Crop each RGB image to its box, and scale it down by averaging the pixels where its mask is not zero.

        `boxes` is (images, 4) tops, lefts, heights and widths, and `shapes` (images, 2) new heights and
        widths. The result is a batch of *objects*: uint8 RGB and an alpha of 255 inside, and zeros outside.
        """

    # From objects to layers.

    def to_lab(self, objects: Batch) -> Array:
        """Convert RGBA objects to CIE L*a*b*, as the (3, pixels) uint8 planes 2.54 L*, a* + 128 and b* + 128.

        Pixels outside the objects get `OUTSIDE`, which is 255, in every plane.
        """

    def color_histograms(self, lab: Array, objects: Batch, weight: float = 1.0) -> Array:
        """Return (images, bins) float32 color histograms, each adding up to `weight`, or to 0 if it is empty.

        `lab` is `to_lab(objects)`, and `objects` says which pixels belong to which image. Each pixel is split
        between the eight bins around its color. The square root of each bin's area is taken, so that a small
        patch of a rare color counts.
        """

    def window_radii(self, lightness: Batch, fractions: np.ndarray) -> Array:
        """Return (images, fractions) int64 radii in pixels for `local_channels`, which grow with the object.

        A radius is one of the `fractions` times the square root of the object's area, rounded, and at least
        1. The area is the number of pixels of the uint8 `lightness` that are not `OUTSIDE`.
        """

    def local_channels(self, lightness: Batch, radii: Array) -> Array:
        """Return (`LocalChannel`, pixels) uint8 planes that describe a window around each pixel.

        They hold mean lightness, edge strength, contrast, and how much of the window the object covers.
        `lightness` is uint8, with `OUTSIDE` outside the object, and such pixels stay so in every plane.
        `radii` is (images, 2) int64: the radius in pixels of a near and of a far window.
        """

    def cut_layers(self, objects: Batch, sources: Sequence[Array], thresholds: np.ndarray) -> Batch:
        """Divide the objects' pixels into layers by their values, and return uint8 maps of each pixel's layer.

        Each of the `sources` is (planes, pixels) uint8, with the pixels laid out as in `objects`. The result
        has every object's map for the first plane, then for the second, and so on.

        `thresholds` is (all planes, layers − 1) int64, and a pixel's layer is how many in its plane's row its
        value reaches. The value `OUTSIDE` stays. A row filled with `EQUAL_AREAS` asks for layers of equal
        area. All pixels of one value then go to the layer that holds the middle one of them.
        """

    def canvas_counts(self, objects: Batch) -> tuple[Array, Array]:
        """Count histograms of each RGBA object's edges, contour, texture and colors.

        The object is first centered and scaled to a standard size on a square raster, the *canvas*, which is
        divided into square *cells*; see `fhdgpu.backends.canvas`.

        Returns the (images, `Column.END`) int64 counts, in which `Column` names each histogram's first
        column, and the uint8 lightness and edge strength of all images' cells, a row for each `CellChannel`.
        Cells outside the object are `OUTSIDE`.
        """

    def scale_counts(self, counts: Array, scaling: Scaling) -> Array:
        """Normalize and weight the histograms of `canvas_counts`, and return (images, columns) float32.

        `scaling` says which of the int64 `counts` make each column, and gives it two weights. The last count
        is the *plainness*, from 0 for a photograph to `PLAIN` for an object without texture, and it
        interpolates between those weights.
        """

    def mean_shift_filter(self, objects: Batch, spatial_radius: int, range_radius: int) -> Batch:
        """Smooth RGBA objects by mean shift, which moves each pixel to a local peak of density, its *mode*.

        Each step averages the pixels within `spatial_radius` in position and `range_radius` in L*u*v* color.
        Colors and radii are in 1/`FIXED` of a color unit or pixel. Returns (pixels, 4) int16: the mode's L*,
        u* and v* and a 1, or zeros outside the object.
        """

    def merge_regions(self, modes: Batch, range_radius: int, min_size: int, by_first: bool = False) -> Batch:
        """Segment the colors `modes` from `mean_shift_filter` into regions, and return each pixel's region.

        A region is named by the int32 index of its first pixel within the image, and −1 is outside the
        object. Connected pixels of one color start as a region, with their mean color or, if `by_first`,
        their first pixel's. Neighbors closer in color than half of `range_radius`, which is in the units of
        `modes`, are fused. Then regions under `min_size` pixels join the neighbor that is closest in color.
        """

    def cluster_regions(self, objects: Batch, regions: Batch, n_layers: int) -> Batch:
        """Group each RGBA object's regions into at most `n_layers` layers, by k-means on their mean colors.

        `regions` is from `merge_regions`. Returns uint8 maps of each pixel's layer, with 0 for the lightest,
        and `OUTSIDE` outside the object.
        """

    # From regions to Compass's histograms; see `fhdgpu.backends.region_counts`.

    def count_regions(self, objects: Batch, regions: Array, rows: Array, n_rows: int) -> Array:
        """Count each RGBA object's histograms of color and texture, separately for its regions.

        `regions` is (pixels,) int32, and `rows` (regions, regions) int32 with values under `n_rows`. A pixel
        of region a adds its color to the row `rows[a, a]`. Two nearby pixels of the regions a and b add their
        contrast and co-occurrence to the row `rows[a, b]`. Returns (images, n_rows, `N_COUNTS`) int64, whose
        columns `fhdgpu.backends.region_counts` lists.
        """

    # From layers and shapes to forces.

    def layer_counts(self, label_maps: Batch, n_layers: int, lines: Lines) -> Array:
        """Return twice the force histograms between the layers of each map, for a force that ignores distance.

        `label_maps` holds each pixel's uint8 layer, under `n_layers`, or `OUTSIDE`. `lines` has a family of
        parallel digital lines, which covers each pixel once, for every two opposite directions. For the
        layers a and b, a bin counts the pairs of their pixels on one line with a's further in the bin's
        direction. A pixel with itself is half a pair, hence the doubling.

        Returns (maps, histograms, directions) int64: each layer with itself, then the pairs a < b in
        lexicographic order.
        """

    def histogram_columns(
        self,
        histograms: Array,
        scales: np.ndarray,
        normalization: Normalization,
        weights: np.ndarray,
        n_layers: int,
        tail: Array,
    ) -> Array:
        """Normalize the force histograms of layers, and join each image's into a float32 vector.

        `histograms` is (channels · images, histograms, directions), int64 or float64, with all images of one
        channel together. The first `n_layers` histograms are *shape* histograms, of a layer with itself, and
        the rest *spatial* ones, of two layers. They are multiplied by the (directions,) `scales`, normalized
        as `normalization` says, and multiplied by the (channels, 2) `weights` for shape and spatial
        histograms.

        A row of the result has every channel's shape histograms, every channel's spatial ones, and then the
        image's row of `tail`, which is (images, any number) float32 and is only copied.
        """

    def label_boxes(self, label_maps: Batch, first_rows: np.ndarray) -> np.ndarray:
        """Return the top, left, height and width of every region of int32 label maps, as (regions, 4) int64.

        Regions are numbered from 1 in each map, and 0 is the background. Region l of map i gets the row
        `first_rows[i] + l − 1`. `first_rows` is (maps + 1,), and ends with the number of all regions.
        """

    def crop(self, values: Array, windows: np.ndarray) -> Batch:
        """Copy rectangles out of the flat array `values`, and return them as a batch.

        `windows` is (rectangles, `WindowField`) int64: the index of the top left pixel, the length of the
        source's rows, the height, the width and a label. Floats give float64 copies. Integers give uint8
        masks of where they equal the label or, for the label −1, are not zero.
        """

    def crop_to_boxes(self, values: Array, masks: Batch) -> tuple[Batch, np.ndarray]:
        """Crop rasters to the bounding boxes of their uint8 masks, and return the crops and the boxes.

        `values` is laid out like `masks.values`. Floats give float64 copies, and integers uint8 masks of
        where they are not zero. The boxes are as from `bounding_boxes`.
        """

    def overlaps(self, objects: Batch, pairs: np.ndarray) -> Array:
        """Return (pairs, 3) float64 areas: the argument's Σ a, the referent's Σ b, and the overlap's Σ min(a, b).

        `objects` holds uint8 masks of 0 and 1, or float64 memberships from 0 to 1. `pairs` is
        (pairs, `PairColumn`) int64: the indices in `objects` of the argument and the referent
        (the object that is located, and the one it is seen from), the top and left of each in a rectangle
        around both, and that rectangle's height and width.
        """

    def pair_forces(
        self,
        objects: Batch,
        pairs: np.ndarray,
        lines: Lines,
        weights: ForceWeights,
        fractions: HybridFractions,
        scales: np.ndarray,
        point_exponents: np.ndarray | None,
    ) -> Array:
        """Return the (pairs, forces, directions) float64 force histograms of pairs of binary masks.

        A bin says how strongly one object, the *argument*, lies in the bin's direction from another, the
        *referent*. It sums a weight K(d) over all pairs of their pixels that share a digital line, with the
        argument's pixel d ≥ 0 steps further in that direction. K(d) is the force 1 / distanceʳ, integrated
        over both pixels.

        Parameters
        ----------
        objects
            uint8 masks of 0 and 1, each cropped to its bounding box. None that is in a pair may be empty.
        pairs
            (pairs, `PairColumn`) int64: the indices in `objects` of the argument and the referent, the top
            and left of each in a rectangle around both, and that rectangle's height and width.
        lines
            A family of parallel digital lines, which covers each pixel once, for every two opposite
            directions. A line advances by one row or one column at each step.
        weights
            A table of K(d) for each force, at least as far as the longest side of those rectangles. It also
            marks the *hybrid* forces, which are 1 / max(distance, cap)² and so stay finite on contact.
        fractions
            They set each pair's cap. It is the greater of `size` times the smaller object's diameter and
            `overlap` times the intersection's, where a diameter is that of a disk of the same area.
        scales
            (forces, directions) float64 factors for the bins, which convert from steps to pixels.
        point_exponents
            Each force's r, or None. Two small, distant objects may share no line, so that all bins are zero.
            If this is given, such a pair gets the histograms of two point masses at its centroids instead.
        """

    def both_orders(self, histograms: Array, cells: PairCells) -> Array:
        """Spread the histograms of pairs of objects i ≤ j over a (cells, ..., directions) table of both orders.

        `histograms` is (pairs, ..., directions) float64, with an even number of directions. Pair p is copied
        to the cell `cells.ahead[p]`. Swapping its objects rotates it by 180°, and that goes to
        `cells.behind[p]`, unless it is the same cell. Other cells are zeros.
        """

    def box_forces(self, corners: Array, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
        """Return the (pairs, forces, directions) float64 force histograms of pairs of axis-aligned boxes.

        `corners` is (boxes, 4) float64: the least x and y, then the greatest, with y up. `pairs` is
        (pairs, 2) int64: the indices of the argument and the referent. A bin says how strongly the argument
        lies in the bin's direction from the referent. `bins` has the directions' unit vectors, and each
        force's r in 1 / distanceʳ. A force that it marks as *hybrid* is 1 / max(distance, cap)², with the
        pair's entry of the (pairs,) `caps`.
        """

    def polygon_forces(self, polygons: Polygons, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
        """Return the (pairs, forces, directions) float64 force histograms of pairs of `polygons`.

        `pairs` is (pairs, 2) int64: the indices of the argument and the referent. A bin says how strongly the
        argument lies in the bin's direction from the referent. `bins` has the directions' unit vectors, and
        each force's r in 1 / distanceʳ. A force that it marks as *hybrid* is 1 / max(distance, cap)², with
        the pair's entry of the (pairs,) `caps`. Where overlap makes a force infinite, the result has no
        meaning.
        """

    # From shapes and forces to relations; see `fhdgpu.backends.relations`.

    def summarize_histograms(self, histograms: Array, directions: np.ndarray, tables: np.ndarray) -> Array:
        """Return each force histogram's total, its mean unit vector, and its degree of truth for several angles.

        A degree, from 0 to 1, is how far the histogram supports "the object lies in that direction".
        `histograms` is (histograms, bins) float64, and `directions` has the bins' (bins, 2) cosines and
        sines. `tables` is (angles, 2, rows, `DegreeColumn`): the bins on each side of each angle, the
        farthest first, padded with rows of zeros; `fhdgpu.relations.degrees` builds it.

        Returns (histograms, 3 + angles) float64, in the order of `Summary`. If the total is 0 or infinite,
        all other columns are 0.
        """

    def moments(self, objects: Batch) -> Array:
        """Return (objects, 3) float64: each object's area, and its centroid's row and column.

        `objects` holds uint8 masks of 0 and 1, or float64 memberships. The centroid is measured from the
        raster's top left corner, so the first pixel's center is at 0.5. An empty object gets zeros.
        """

    def gaps(self, objects: Batch, pairs: np.ndarray, spacing: tuple[float, ...]) -> Array:
        """Return the (pairs,) float64 distances between the nearest points of pairs of uint8 masks.

        Pixels are filled rectangles whose height and width are `spacing`, so objects that touch have a gap of
        0. `pairs` is (pairs, `PairColumn`) int64: the indices in `objects` of the argument and the referent
        (the object that is located, and the one it is seen from), the top and left of each in a rectangle
        around both, and that rectangle's height and width.
        """

    def enlacement_sums(self, objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
        """Return (pairs, families) float64: how much of the argument a has the referent b on both sides of it.

        That is the sum of b[q] · a[p] · b[s] over all pixels q < p < s along each line. `lines` has a family
        of parallel digital lines, which covers each pixel once, for every two opposite directions. `objects`
        holds uint8 masks of 0 and 1, or float64 memberships. `pairs` is (pairs, `PairColumn`) int64: the
        indices in `objects` of the argument and the referent
        (the object that is located, and the one it is seen from), the top and left of each in a rectangle
        around both, and that rectangle's height and width.
        """

    def raster_enclosure(self, objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
        """Return (pairs, families, 2) float64 counts of the argument's pixels that the referent encloses or meets.

        A pixel is *enclosed* if it lies between the referent's first and last pixel on its line, and *met* if
        its line has any pixel of the referent. `lines` has a family of parallel digital lines, which covers
        each pixel once, for every two opposite directions. `objects` holds uint8 masks. `pairs` is
        (pairs, `PairColumn`) int64: the indices in `objects` of the argument and the referent
        (the object that is located, and the one it is seen from), the top and left of each in a rectangle
        around both, and that rectangle's height and width.
        """

    def polygon_enclosure(self, polygons: Polygons, pairs: np.ndarray, directions: np.ndarray) -> Array:
        """Return (pairs, directions, 2) float64 fractions of the argument that the referent encloses or meets.

        `pairs` is (pairs, 2) int64: the indices in `polygons` of the argument and the referent. `directions`
        is (directions, 2) cosines and sines. A point is *enclosed* if it lies between the referent's first
        and last point on its line in that direction, and *met* if that line meets the referent at all.
        """

    # From vectors to neighbors. A *row* is one stored vector.

    def distances(self, x: Array, y: Array, formula: DistanceFormula) -> Array:
        """Return the (len(x), len(y)) distances between all rows of two matrices of one float type.

        `formula` chooses χ² or L1, and gives each span of columns a weight.
        """

    def approximate_chi2(self, x: Array, y: Array, formula: DistanceFormula, rtol: float) -> Array:
        """Return what `distances` does for χ² with weights of 1, but only within a relative error of `rtol`.

        `x` has fewer than 2¹⁶ rows.
        """

    def gathered_distances(
        self, x: Array, y: Array, pairs: Pairs, formula: DistanceFormula, nearest: Nearest
    ) -> Array:
        """Return the distance from `x[pairs.queries[p]]` to `y[pairs.rows[p]]` for each p.

        `x` has equally many rows for each query of `nearest`. A distance that can enter its query's heap has the same
        bits as from `distances`. The others may differ from those by rounding.
        """

    def matched_distances(
        self,
        x: Array,
        y: Array,
        i: Array,
        j: Array,
        n_layers: int,
        optimal: bool,
        weights: tuple[float, float],
        min_trusted: float,
    ) -> Array:
        """Return the χ² distance from `x[i[p]]` to `y[j[p]]` for each p, after pairing up their layers.

        A row holds `n_layers` *shape* histograms, one for each layer, then a *spatial* one for each two
        layers. Layers are paired by their shape histograms: for the least total χ² if `optimal`, and else
        each of x in turn takes the nearest free one of y. `weights` has the factors for the shape histograms
        and for the spatial ones. A float32 result below `min_trusted` is computed again in float64.
        """

    def chi2_features(self, rows: Array, feature_map: FeatureMap) -> Array:
        """Return the (rows, features of a value, width) features of a matrix, in its float type."""

    def project(self, rows: Array, axes: Axes, weights: np.ndarray) -> tuple[Array, Array]:
        """Return the (rows, coordinates) float32 *points* of float32 rows, and their weighted heads.

        A point is the coordinates of a row's features on the axes, centered and clipped. A weighted head is its first
        `HEAD_SIZE` coordinates times their `weights`, rounded to integers of the type `SIZES.head_type`.
        """

    def head_norms(self, heads: Array, weights: np.ndarray) -> Array:
        """Return Σ (weight · b² − `HEAD_SLACK` · |b|) over the coordinates b of each row's head, as float32."""

    def start_nearest(
        self, queries: Array, k: int, n_poses: int, max_distance: float, margin: float
    ) -> Nearest:
        """Start a search: return an empty max-heap for the k nearest rows of each of the (queries, width) `queries`.

        Each query will be tried in `n_poses` *poses*, which are its rotations and mirror images. Rows beyond
        `max_distance` never enter a heap. `margin` times the sum of a query's values is the rounding error to
        allow for in its lower bounds.
        """

    def near_pairs(
        self, nearest: Nearest, queries: QueryPoints, rows: RowPoints, norms: Array, first_row: int
    ) -> Pairs:
        """List, once each and in any order, the pairs of a query and a row that a lower bound does not rule out.

        The bound is the least weighted squared distance between the row's point and one of the query's, less what
        rounding can have added. It rules the row out if it is over the query's threshold in `nearest`. `norms`
        comes from `head_norms`. Rows are numbered from `first_row`.
        """

    def keep_nearest(self, nearest: Nearest, pairs: Pairs, distances: Array) -> None:
        """Offer candidate rows to the heaps in `nearest`, each of which keeps its query's k nearest.

        Each pair is a posed query and a row's id, at the distance beside it. A query must be offered each id at most
        once. The pairs may have a `length` only if there is a single query.
        """

    def sort_nearest(
        self, nearest: Nearest, angles: np.ndarray, mirrors: np.ndarray, found: NeighborArrays
    ) -> None:
        """End a search: empty the heaps in `nearest` into the (queries, k) arrays of `found`, nearest first.

        `angles` and `mirrors` are (n_poses,): by how many degrees each pose rotates the query, and whether it
        mirrors it. Where fewer than k rows were found, the rest have the id −1 and the distance `inf`.
        """
