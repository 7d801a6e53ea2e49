"""The operations that a backend provides: only hot loops, each over a whole batch.

What is typed `Array` or `Batch` is on the backend's device, in C order. Those typed
`np.ndarray` are small tables on the host. Up to `histogram_columns`, all backends give the same bits.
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
    """Brings the contents of reused host buffers to a backend's device. Any thread may call its methods."""

    def pinned(self, buffer: np.ndarray) -> AbstractContextManager[None]:
        """Return a context within which the device can read `buffer` directly."""

    def take(self, part: np.ndarray) -> Array:
        """Return a finished copy of part of a buffer: on the device or, if that is full, on the host.

        The copy is made on another stream than the caller's, so call `Backend.wait` before dropping it.
        """


class Backend(Protocol):
    #: `numpy` or `cupy`.
    xp: Any
    #: Whether pieces of a job run side by side on the host's threads. Only `backends` itself asks.
    THREADED: bool
    #: How many pixels make one piece.
    BUDGET: int
    #: The other sizes of work that suit this device.
    SIZES: Sizes

    def count_threads(self, n_jobs: int | None = None) -> int:
        """Return how many host threads should share a job on this device, given the caller's `n_jobs`."""

    def holds(self, array: Array) -> bool:
        """Return whether `array` is on this device, so that using it takes no transfer."""

    def to_device(self, array: Array) -> Array:
        """On this device, in C order and native byte order; no copy if it is so already."""

    def table(self, array: np.ndarray) -> Array:
        """A small array on this device, to be read only: a GPU keeps it for the next call with that content."""

    def join(self, arrays: Sequence[Array]) -> Array:
        """Arrays from anywhere, one after the other on this device. None is held there twice."""

    def wait(self) -> None:
        """Return when the work so far is done. Arrays that outlive a call need it: any stream may read them next."""

    def retain(self, owner: Any) -> None:
        """Keep the arrays of `owner` from being freed before the work so far is done."""

    def staging(self) -> Staging:
        """Return a `Staging` for this device."""

    def spare_bytes(self) -> float:
        """How much may be copied to the device to stay there."""

    # From pictures to objects.

    def find_objects(self, pixels: Batch, masks: Batch, searches: np.ndarray, keep: Keep) -> np.ndarray:
        """Overwrite the masks of the RGB images whose uint8 `BackgroundSearch` asks for it, with ones on the object.

        Returns (images, fields) int64, which `ReportField` in `fhdgpu.backends.backgrounds` names.
        """

    def bounding_boxes(self, masks: Batch) -> np.ndarray:
        """(images, 4) int64: top, left, height and width of the non-zero pixels; zeros if there are none."""

    def resample(self, pixels: Batch, masks: Batch, boxes: np.ndarray, shapes: np.ndarray) -> Batch:
        """Each box scaled down to its shape by averaging the pixels inside: RGB and 255, or zeros outside."""

    # From objects to layers.

    def to_lab(self, objects: Batch) -> Array:
        """(3, pixels) uint8: 2.54 L*, a* + 128 and b* + 128; `OUTSIDE` outside."""

    def color_histograms(self, lab: Array, objects: Batch, weight: float = 1.0) -> Array:
        """(images, bins) float32, each row adding up to `weight`, or to 0 for an empty object.

        Each pixel is shared between the eight bins around its color. The square root of each bin's area is
        taken, so that a small patch of a rare color counts.
        """

    def window_radii(self, lightness: Batch, shares: np.ndarray) -> Array:
        """(images, shares) int64: those shares of the square root of each object's area, rounded; at least 1."""

    def local_channels(self, lightness: Batch, radii: Array) -> Array:
        """(5, pixels) uint8, from each image's near and far radius: mean lightness; three times the mean
        absolute contrast; contrast + 127; and 254 times the object's share of the near and far window."""

    def cut_layers(self, objects: Batch, sources: Sequence[Array], thresholds: np.ndarray) -> Batch:
        """uint8 label maps of every object, for each plane of the (planes, pixels) uint8 `sources` in turn.

        A label is how many of its plane's row of the int64 `thresholds` the value reaches; `OUTSIDE` stays. With
        a row of `EQUAL_AREAS`, a value goes to the one of the equal layers that holds the middle of its pixels.
        """

    def canvas_counts(self, objects: Batch) -> tuple[Array, Array]:
        """Center each object on a canvas, and count its histograms; see `fhdgpu.backends.canvas`.

        Returns the (images, `Column.END`) int64 counts, and for each `CellChannel` a row with the uint8 value
        of every image's cells, `OUTSIDE` outside.
        """

    def scale_counts(self, counts: Array, scaling: Scaling) -> Array:
        """(images, columns) float32, from int64 counts whose last column is the plainness."""

    def mean_shift_filter(self, objects: Batch, spatial_radius: int, range_radius: int) -> Batch:
        """(pixels, 4) int16: each pixel's mode in L*u*v*, and 1 inside. Colors and radii are in `FIXED` parts."""

    def merge_regions(self, modes: Batch, range_radius: int, min_size: int, by_first: bool = False) -> Batch:
        """int32: the first pixel of each pixel's region, counted within its image; −1 outside.

        A connected piece of one filtered color starts with its mean color or, `by_first`, its first pixel's.
        """

    def cluster_regions(self, objects: Batch, regions: Batch, n_layers: int) -> Batch:
        """uint8 layers by k-means on the regions' colors, lightest first."""

    # From regions to Compass's histograms; see `fhdgpu.backends.region_counts`.

    def count_regions(self, objects: Batch, regions: Array, rows: Array, n_rows: int) -> Array:
        """(images, n_rows, WIDTH) int64. `regions` holds each pixel's int32 region. A pair of pixels in the
        regions a and b is counted in the int32 `rows[a, b]`, and a pixel of a in `rows[a, a]`."""

    def sum_region_groups(
        self, tallies: Array, starts: Array, partners: Array, members: np.ndarray, ends: np.ndarray
    ) -> Array:
        """float32 sums for the groups `members[ends[g] : ends[g + 1]]`. Region a has the rows of `tallies`
        from `starts[a]` to `starts[a + 1]`; one counts if its region in `partners` is a member too."""

    def byte_distances(self, x: Array, y: Array) -> Array:
        """(len(x), len(y)) int32: L1 between rows of 192 bytes."""

    # From layers and shapes to forces.

    def layer_counts(self, labels: Batch, n_layers: int, lines: Lines) -> Array:
        """(maps, histograms, directions) int64: twice the sums at r = 0, in the order of `layer_pairs`."""

    def histogram_columns(
        self,
        histograms: Array,
        scales: np.ndarray,
        normalization: Normalization,
        weights: np.ndarray,
        n_layers: int,
        tail: Array,
    ) -> Array:
        """(images, width) float32 vectors: every channel's shape histograms, its spatial ones, then `tail`.

        `histograms` is (channels · images, histograms, directions), int64 or float64, with the `n_layers`
        shapes first. They are multiplied by each direction's scale, normalized, and multiplied by the
        (channels, 2) `weights` for shapes and for pairs. `tail` is (images, any number) float32.
        """

    def label_boxes(self, labels: Batch, firsts: np.ndarray) -> np.ndarray:
        """As `bounding_boxes`, with label l of int32 map i in row `firsts[i] + l − 1`."""

    def crop(self, values: Array, windows: np.ndarray) -> Batch:
        """A window is a first pixel, a row pitch, a height, a width and a label. Floats give float64 copies;
        integers give uint8 ones where they equal the label or, for the label −1, are not zero."""

    def crop_to_boxes(self, values: Array, masks: Batch) -> tuple[Batch, np.ndarray]:
        """`crop` each raster of `values` to the bounding box of its uint8 mask. Return the crops and the boxes."""

    def overlaps(self, objects: Batch, pairs: np.ndarray) -> Array:
        """(pairs, 3) float64: both areas and Σ min(a, b), for pairs from `place_pairs`."""

    def pair_forces(
        self,
        objects: Batch,
        pairs: np.ndarray,
        lines: Lines,
        laws: ForceWeights,
        shares: HybridFractions,
        scales: np.ndarray,
        landing: np.ndarray | None,
    ) -> Array:
        """(pairs, forces, directions) float64: Σ a[p] · b[q] · K(p − q), times the (forces, directions) `scales`.

        With the forces' exponents as `landing`, a pair that no line meets gets its `point_histograms`.
        """

    def both_orders(self, histograms: Array, cells: PairCells) -> Array:
        """(cells, ..., directions): each pair's histograms, and the same turned by half for the reverse pair.

        Other cells are zeros.
        """

    def box_forces(self, corners: Array, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
        """(pairs, forces, directions) float64 histograms of boxes, given as x1, y1, x2, y2 with y up.

        `pairs` is (pairs, 2) int64, and `caps` has the distance within which each pair's hybrid force is constant.
        """

    def polygon_forces(self, polygons: Polygons, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
        """The same for polygons. Where overlap makes a force infinite, the result has no meaning."""

    # From shapes and forces to relations; see `fhdgpu.backends.relations`.

    def summarize_histograms(self, histograms: Array, directions: np.ndarray, terms: np.ndarray) -> Array:
        """Return (histograms, `Summary`) float64: a degree for each angle of the (angles, 2, bins, columns) table."""

    def moments(self, objects: Batch) -> Array:
        """(objects, `Moment`) float64; zeros for an empty object."""

    def gaps(self, objects: Batch, pairs: np.ndarray, spacing: tuple[float, ...]) -> Array:
        """(pairs,) float64: the distance between the nearest points of crisp objects, for pairs from `place_pairs`."""

    def enlacement_sums(self, objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
        """(pairs, families) float64: Σ a[p] · b[q] · b[s] over q < p < s on each line."""

    def raster_enclosure(self, objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
        """(pairs, families, `Enclosure`) float64 counts of the pixels of crisp arguments."""

    def polygon_enclosure(self, polygons: Polygons, pairs: np.ndarray, directions: np.ndarray) -> Array:
        """(pairs, directions, `Enclosure`) float64 shares of the arguments' areas."""

    # From vectors to neighbors. Both matrices have one float type. `min_trusted` is from `min_trusted_distances`.

    def min_trusted_distances(self, rows: Array, chi2: bool) -> Array:
        """(rows,) float64: the least distance from each row that the fast float32 formula gets right to 1e-5.

        Lesser results are redone plainly. The value is `inf` for a row on which the formula can overflow.
        """

    def distances(self, x: Array, min_trusted: Array, y: Array, formula: DistanceFormula) -> Array:
        """(len(x), len(y))."""

    def gathered_distances(
        self, x: Array, min_trusted: Array, y: Array, i: Array, j: Array, formula: DistanceFormula
    ) -> Array:
        """`distances(...)[i, j]`, to the bit."""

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
        """χ² from each `x[i]` to its `y[j]` once their layers are matched, with weights for shapes and for pairs."""

    def merge_columns(
        self, rows: Array, columns: np.ndarray, starts: np.ndarray, sorted_runs: tuple[int, int] = (0, 0)
    ) -> Array:
        """float32: column g is the sum of `columns[starts[g] : starts[g + 1]]`.

        With `sorted_runs`, a count and a length, that many leading runs of each row are first sorted.
        """

    def start_nearest(
        self, queries: Array, k: int, n_poses: int, max_distance: float, margin: float
    ) -> Nearest:
        """Return an empty heap of k places for each query. Its margin is `margin` times the query's sum."""

    def scan_rows(
        self,
        nearest: Nearest,
        queries: ScanQueries,
        rows: ScanRows,
        tile: slice,
        formulas: Stages[DistanceFormula],
    ) -> None:
        """Offer a tile of rows to the heaps of a few queries, each row in its best pose.

        It does the work of `near_pairs`, `near_among`, `gathered_distances` and `keep_nearest`, and the
        host does not wait for it. `nearest` must come from `start_nearest`.
        """

    def near_pairs(
        self, nearest: Nearest, x: Array, y: Array, first: int, formula: DistanceFormula
    ) -> tuple[Array, Array]:
        """In any order, each i and `first` + j whose float32 rows are not clearly over query i's limit.

        Runs have even widths. A bound that overflowed proves nothing.
        """

    def near_among(
        self, nearest: Nearest, x: Array, y: Array, posed: Array, j: Array, formula: DistanceFormula
    ) -> Array:
        """The same for chosen pairs, where `x` has a row for each pose: their positions, in any order."""

    def keep_nearest(self, nearest: Nearest, posed: Array, ids: Array, distances: Array) -> None:
        """Offer rows to the heaps; a query is offered each id at most once."""

    def sort_nearest(
        self, nearest: Nearest, angles: np.ndarray, mirrors: np.ndarray, found: NeighborArrays
    ) -> None:
        """Empty the heaps into `found`, given each pose's angle and whether it is mirrored."""
