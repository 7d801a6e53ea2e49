"""The operations that a backend provides. They are only the hot loops, each over a whole batch.

What is typed `Array` or `Batch` is on the backend's device, in C order. What is typed `np.ndarray` is a small
table on the host. *Placed pairs* are an int64 table whose columns `PairColumn` names. Up to
`histogram_columns`, all backends give the same bits.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from .canvas import Scaling
from .data import Array, Batch, DistanceFormula, ForceWeights, Keep, Lines, Nearest
from .layers import Normalization
from .pairs import HybridFractions, PairCells
from .relations import Bins, Polygons
from .search import NeighborArrays, ScanQueries, ScanRows, Stages
from .sizes import Sizes


class Staging(Protocol):
    """This brings the contents of reused host buffers to a backend's device. Any thread may call its methods."""

    def pinned(self, buffer: np.ndarray) -> AbstractContextManager[None]:
        """Return a context within which the device can read `buffer` directly."""

    def take(self, part: np.ndarray) -> Array:
        """Return a finished copy of part of a buffer: on the device or, if that is full, on the host.

        The copy is made on another stream than the caller's, so call `Backend.wait` before dropping it.
        """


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

    def staging(self) -> Staging:
        """Return a `Staging` for this device."""

    def spare_bytes(self) -> float:
        """Return how many bytes may be copied to the device to stay there."""

    # From images to objects.

    def find_objects(self, pixels: Batch, masks: Batch, searches: np.ndarray, keep: Keep) -> np.ndarray:
        """Overwrite the masks of the RGB images whose uint8 `BackgroundSearch` asks for it, with ones on the
        object.

        Returns an (images, `ReportField`) int64 report; see `fhdgpu.backends.backgrounds`.
        """

    def bounding_boxes(self, masks: Batch) -> np.ndarray:
        """Return the (images, `BoxField`) int64 bounding boxes of the non-zero pixels, or zeros if there are
        none.
        """

    def resample(self, pixels: Batch, masks: Batch, boxes: np.ndarray, shapes: np.ndarray) -> Batch:
        """Crop each image to its box, and scale it down to its shape by averaging the pixels inside its mask.

        The result is a batch of *objects*: RGB and an alpha of 255 inside, and zeros outside.
        """

    # From objects to layers.

    def to_lab(self, objects: Batch) -> Array:
        """Return the (3, pixels) uint8 planes 2.54 L*, a* + 128 and b* + 128, with `OUTSIDE` outside the
        objects.
        """

    def color_histograms(self, lab: Array, objects: Batch, weight: float = 1.0) -> Array:
        """Return (images, bins) float32 color histograms, each adding up to `weight`, or to 0 for an empty
        object.

        Each pixel is split between the eight bins around its color. The square root of each bin's area is
        taken, so that a small patch of a rare color counts.
        """

    def window_radii(self, lightness: Batch, fractions: np.ndarray) -> Array:
        """Return (images, fractions) int64 radii: fractions of the root of each object's area, rounded, at
        least 1.
        """

    def local_channels(self, lightness: Batch, radii: Array) -> Array:
        """Return the (`LocalChannel`, pixels) uint8 means over windows, given each image's near and far
        radius.
        """

    def cut_layers(self, objects: Batch, sources: Sequence[Array], thresholds: np.ndarray) -> Batch:
        """Return uint8 label maps of every object, for each plane of the (planes, pixels) uint8 `sources` in
        turn.

        A label is the number of thresholds, in its plane's row of the int64 `thresholds`, that the value
        reaches. `OUTSIDE` stays. A row of `EQUAL_AREAS` asks for layers of equal area, and a value then goes
        to the layer that holds the middle one of its pixels.
        """

    def canvas_counts(self, objects: Batch) -> tuple[Array, Array]:
        """Center each object on a canvas, and count its histograms; see `fhdgpu.backends.canvas`.

        Returns the (images, `Column.END`) int64 counts, and for each `CellChannel` a row with the uint8 value
        of every image's cells, `OUTSIDE` outside.
        """

    def scale_counts(self, counts: Array, scaling: Scaling) -> Array:
        """Return the (images, columns) float32 columns for int64 counts whose last column is the plainness."""

    def mean_shift_filter(self, objects: Batch, spatial_radius: int, range_radius: int) -> Batch:
        """Return (pixels, 4) int16 with each pixel's mean-shift mode in L*u*v* and a 1, or with zeros
        outside.

        Colors and radii are in 1/`FIXED` of a unit.
        """

    def merge_regions(self, modes: Batch, range_radius: int, min_size: int, by_first: bool = False) -> Batch:
        """Segment the modes into regions, and return the int32 index of the first pixel of each pixel's
        region.

        The index is counted within the image, and is −1 outside the object. Connected pixels of one mode
        start with their mean color or, if `by_first`, with their first pixel's.
        """

    def cluster_regions(self, objects: Batch, regions: Batch, n_layers: int) -> Batch:
        """Return uint8 label maps that group the regions into layers by k-means on their colors, lightest
        first.
        """

    # From regions to Compass's histograms; see `fhdgpu.backends.region_counts`.

    def count_regions(self, objects: Batch, regions: Array, rows: Array, n_rows: int) -> Array:
        """Return the (images, n_rows, `N_COUNTS`) int64 counts of each object's pixels and pairs of pixels.

        `regions` holds each pixel's int32 region. A pair of pixels in the regions a and b is counted in the
        row given by the int32 `rows[a, b]`, and a single pixel of a in `rows[a, a]`.
        """

    def sum_region_groups(
        self, counts: Array, starts: Array, partners: Array, members: np.ndarray, ends: np.ndarray
    ) -> Array:
        """Return the float32 sums of the counts within each group of regions `members[ends[g] : ends[g +
        1]]`.

        Region a has the rows of `counts` from `starts[a]` to `starts[a + 1]`. A row is included if its other
        region, in `partners`, is a member too.
        """

    def byte_distances(self, x: Array, y: Array) -> Array:
        """Return the (len(x), len(y)) int32 L1 distances between rows of 192 bytes."""

    # From layers and shapes to forces.

    def layer_counts(self, label_maps: Batch, n_layers: int, lines: Lines) -> Array:
        """Return twice the force histograms at r = 0 between the layers of each label map.

        The result is (maps, histograms, directions) int64, in the order of `layer_pairs`.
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
        """Return (images, width) float32 vectors: every channel's shape histograms, its spatial ones, then
        `tail`.

        `histograms` is (channels · images, histograms, directions), int64 or float64, with the `n_layers`
        shape histograms first. They are multiplied by each direction's scale, normalized, and multiplied by
        the (channels, 2) `weights` for shape and spatial histograms. `tail` is (images, any number) float32.
        """

    def label_boxes(self, label_maps: Batch, first_rows: np.ndarray) -> np.ndarray:
        """Return the bounding boxes of all regions, with region l of int32 map i in row `first_rows[i] + l −
        1`.
        """

    def crop(self, values: Array, windows: np.ndarray) -> Batch:
        """Return a batch with a crop for each row of the (windows, `WindowField`) table of windows on the
        flat `values`.

        Floats give float64 copies. Integers give uint8 masks of where they equal the window's label or, for
        the label −1, are not zero.
        """

    def crop_to_boxes(self, values: Array, masks: Batch) -> tuple[Batch, np.ndarray]:
        """Crop each raster of `values` to the bounding box of its uint8 mask, and return the crops and the
        boxes.
        """

    def overlaps(self, objects: Batch, pairs: np.ndarray) -> Array:
        """Return the (pairs, `OverlapField`) float64 areas of each placed pair's objects and of their
        intersection.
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
        """Return the (pairs, forces, directions) float64 force histograms of placed pairs of crisp objects.

        A bin is Σ a[p] · b[q] · K(p − q) along its lines, times its entry in the (forces, directions)
        `scales`. If the forces' exponents are given as `point_exponents`, a pair that no line meets gets its
        `point_histograms`.
        """

    def both_orders(self, histograms: Array, cells: PairCells) -> Array:
        """Return a (cells, ..., directions) table of each pair's histograms, rotated by 180° for the reversed
        pair.

        Other cells are zeros.
        """

    def box_forces(self, corners: Array, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
        """Return the (pairs, forces, directions) float64 histograms of boxes, given as x1, y1, x2, y2 with y
        up.

        `pairs` is (pairs, 2) int64, and `caps` has the distance within which each pair's hybrid force is
        constant.
        """

    def polygon_forces(self, polygons: Polygons, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
        """Return the force histograms of pairs of polygons, with the other arguments as for `box_forces`.

        Where overlap makes a force infinite, the result has no meaning.
        """

    # From shapes and forces to relations; see `fhdgpu.backends.relations`.

    def summarize_histograms(self, histograms: Array, directions: np.ndarray, tables: np.ndarray) -> Array:
        """Return each histogram's float64 `Summary`, with a degree for each of the (angles, 2, rows,
        `DegreeColumn`) tables.
        """

    def moments(self, objects: Batch) -> Array:
        """Return the (objects, `Moment`) float64 areas and centroids, which are zeros for an empty object."""

    def gaps(self, objects: Batch, pairs: np.ndarray, spacing: tuple[float, ...]) -> Array:
        """Return the float64 distance between the nearest points of each placed pair of crisp objects."""

    def enlacement_sums(self, objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
        """Return the (pairs, families) float64 sums of b[q] · a[p] · b[s] over all points q < p < s of each
        line.
        """

    def raster_enclosure(self, objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
        """Return the (pairs, families, `Enclosure`) float64 counts of the pixels of crisp arguments."""

    def polygon_enclosure(self, polygons: Polygons, pairs: np.ndarray, directions: np.ndarray) -> Array:
        """Return the (pairs, directions, `Enclosure`) float64 fractions of the arguments' areas."""

    # From vectors to neighbors. Both matrices have one float type. `min_trusted` is from `min_trusted_distances`.

    def min_trusted_distances(self, rows: Array, chi2: bool) -> Array:
        """Return for each row the least distance that the fast float32 formula gets right to 1e-5, as
        float64.

        Smaller results are computed again in float64. The value is `inf` for a row on which the formula can
        overflow.
        """

    def distances(self, x: Array, min_trusted: Array, y: Array, formula: DistanceFormula) -> Array:
        """Return the (len(x), len(y)) distances between all rows of two matrices."""

    def gathered_distances(
        self, x: Array, min_trusted: Array, y: Array, i: Array, j: Array, formula: DistanceFormula
    ) -> Array:
        """Return the distance from each row `x[i]` to its row `y[j]`, with the same bits as `distances`."""

    def matched_distances(
        self,
        x: Array,
        min_trusted: Array,
        y: Array,
        i: Array,
        j: Array,
        n_layers: int,
        optimal: bool,
        weights: tuple[float, float],
    ) -> Array:
        """Return the χ² distance from each `x[i]` to its `y[j]`, after matching their layers optimally or
        greedily.

        `weights` has the factors for the shape histograms and for the spatial ones.
        """

    def merge_columns(
        self, rows: Array, columns: np.ndarray, starts: np.ndarray, sorted_runs: tuple[int, int] = (0, 0)
    ) -> Array:
        """Return float32 summaries whose column g is the sum of each row's `columns[starts[g] : starts[g +
        1]]`.

        `sorted_runs` is a count and a length: that many leading histograms of each row are first sorted.
        """

    def start_nearest(
        self, queries: Array, k: int, n_poses: int, max_distance: float, margin: float
    ) -> Nearest:
        """Return an empty heap of k slots for each query, whose margin is `margin` times the query's sum."""

    def scan_rows(
        self,
        nearest: Nearest,
        queries: ScanQueries,
        rows: ScanRows,
        tile: slice,
        formulas: Stages[DistanceFormula],
    ) -> None:
        """Merge a tile of rows into the heaps of a few queries, each row in its best pose.

        It does the work of `near_pairs`, `near_among`, `gathered_distances` and `keep_nearest`, and the host
        does not wait for it. `nearest` must come from `start_nearest`.
        """

    def near_pairs(
        self, nearest: Nearest, x: Array, y: Array, first: int, formula: DistanceFormula
    ) -> tuple[Array, Array]:
        """Return, in any order, each i and `first` + j whose lower bound is not clearly over query i's
        threshold.

        The bound is the distance between the float32 summaries `x[i]` and `y[j]`, whose spans have even
        widths. A bound that overflowed proves nothing.
        """

    def near_among(
        self, nearest: Nearest, x: Array, y: Array, posed: Array, j: Array, formula: DistanceFormula
    ) -> Array:
        """Return, in any order, the positions of the given pairs whose lower bound is not clearly over the
        threshold.

        Pair p is the summaries `x[posed[p]]` and `y[j[p]]`, where `x` has a row for each pose of each query.
        """

    def keep_nearest(self, nearest: Nearest, posed: Array, ids: Array, distances: Array) -> None:
        """Merge candidates into the heaps. Each is a posed query's number, a row's id, and their distance.

        A query must be offered each id at most once.
        """

    def sort_nearest(
        self, nearest: Nearest, angles: np.ndarray, mirrors: np.ndarray, found: NeighborArrays
    ) -> None:
        """Empty the heaps into `found`, nearest first, given each pose's angle and whether it is mirrored."""
