"""The default method's histograms beside its force histograms: their layout, names and weights.

The canvas is 128², and the object's radius of gyration on it 32 pixels. Its planes are luma, R − G, R + G − 2B and
coverage. A cell is 4 × 4 pixels. Bins are soft, except those of patterns and of a chord's angles.

- Edges, in 3 rings × 8 orientations × 16 sectors bins: the strongest Sobel gradient of the three color planes, or on
  the outline that of coverage, over the local edge strength.
- Shading, in 2 rings × 4 directions × 16 sectors bins: each cell's signed luma gradient, over the same.
- Normals, in 5 curvatures × 16 directions bins: the outline's length.
- Curvatures, in 5 × 8 × 8 bins: the same, by curvature at each two neighboring scales, and by radius and curvature.
- Chords, in 6 lengths × 28 pairs of angles bins: pairs of cells on the outline, by their distance and the chord's
  angles with both normals.
- Coherence, in 8 × 6 bins: cells, by the strength of the edges around them and how well their orientations agree.
- Patterns, in 3 × 2 signs × 4 contrasts × 10 bins: rotation-invariant local ternary patterns: of luma at thresholds 0
  and 3, and of R − G at radius 4.
- Color, in 4 × 11 × 11 bins: colors, weighted by the edge strength where they lie; square roots.

An orientation is measured from its sector's own direction. So a turn rolls the 16 sectors as it does a force
histogram, and a reflection also negates the orientations. For quarter turns and reflections that holds to the bit.
With another `n_directions`, sectors are interpolated from the 16.

Curvature is the coverage on the outline after a blur, at five scales from 1 to 18 pixels. The outline is traced on
the object's own pixels, which keeps teeth that are too fine for the canvas. An object without texture, such as a
silhouette, has nothing else to go by, so its outline weighs about ten times as much. That weight sets in as the share
of pixels that equal all their neighbors rises from 35% to 60%, which photographs do not reach.
"""

import functools
import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..distances import HistogramGrid
from ..layers.composite import DEFAULT_COLOR_WEIGHT
from ..layers.ops.canvas import CHROMA_BINS, SECTORS, SHAPES, Column
from ..layers.ops.color_tables import BIN_STEPS
from ..runtime import offsets_of
from .feature_names import direction_names
from .ops.scale_counts import GAIN_UNIT, Scaling


@dataclass(frozen=True)
class Histogram:
    """One histogram of the canvas, and how its counts become columns."""

    name: str
    axes: tuple[str, ...]  # the name of each axis but that of the directions
    grid: HistogramGrid
    gain: Any  # broadcast to the grid
    plain_gain: Any = None  # the gain for an object without any texture, if that differs
    takes_root: bool = False  # so that rare bins count
    divisor: int = 0  # 0 divides by the histogram's own total


def _by_first_axis(*gains: float) -> np.ndarray:
    """Return gains that vary only along the first of a grid's three axes."""
    return np.array(gains)[:, None, None]


def _by_orientation(*rings: tuple[float, float, float]) -> np.ndarray:
    """Spread each ring's gains for radial, diagonal and tangential gradients over the eight orientations."""
    return np.array(rings)[:, [0, 0, 1, 2, 2, 2, 1, 0], None]


#: How far each bin of the two chroma axes is from gray, in bins.
_CHROMA = np.hypot(*(np.indices((CHROMA_BINS, CHROMA_BINS)) - CHROMA_BINS // 2))
_PATTERNS = HistogramGrid("texture", SHAPES["PATTERNS"][1:])
_PATTERN_AXES = ("sign", "contrast", "pattern")

# The gains were tuned for the nearest neighbor's recognition rate on the sets that docs/choosing.md names.
# Edges and shading have fixed divisors, near a usual total, so that an object with few edges keeps few.
_HISTOGRAMS = (
    Histogram(
        "edges",
        ("ring", "orientation"),
        HistogramGrid("edges", SHAPES["EDGES"], directed=True, period=180),
        gain=_by_orientation((0.59, 0.084, 0.98), (0.33, 0.51, 1), (0.19, 0.29, 0.068)),
        divisor=70_000_000,
    ),
    Histogram(
        "shading",
        ("ring", "slope"),
        HistogramGrid("edges", SHAPES["SHADING"], directed=True, period=360),
        gain=_by_first_axis(0.34, 0.17),
        divisor=100_000_000,
    ),
    Histogram(
        "normals",
        ("curvature",),
        HistogramGrid("outline", SHAPES["NORMALS"], directed=True),
        gain=0.021,
        plain_gain=2.4,
    ),
    Histogram(
        "curvatures",
        ("pair", "first", "second"),
        HistogramGrid("outline", SHAPES["CURVATURES"]),
        gain=5 * _by_first_axis(0.11, 0.13, 0.47, 0.22, 0.014),
        plain_gain=5 * _by_first_axis(0.95, 1.9, 0.36, 0.01, 1.1),
    ),
    Histogram(
        "chords",
        ("length", "angles"),
        HistogramGrid("outline", SHAPES["CHORDS"]),
        gain=0.022,
        plain_gain=2.2,
    ),
    Histogram(
        "coherence",
        ("strength", "agreement"),
        HistogramGrid("texture", SHAPES["COHERENCE"]),
        gain=0.1,
    ),
    Histogram("faint_patterns", _PATTERN_AXES, _PATTERNS, gain=0.18),
    Histogram("clear_patterns", _PATTERN_AXES, _PATTERNS, gain=0.11, takes_root=True),
    Histogram("chroma_patterns", _PATTERN_AXES, _PATTERNS, gain=0.028),
    Histogram(
        "color",
        ("luma", "red", "yellow"),
        HistogramGrid("color", SHAPES["COLORS"]),
        # Vivid colors say more about an object than black, white and gray do.
        gain=np.array([0.011, 0.15, 0.21, 0.12])[np.digitize(_CHROMA, (1.5, 3.1, 4.2))],
        takes_root=True,
    ),
)


@functools.lru_cache(maxsize=32)
def histograms_of(n_directions: int, color_weight: float) -> tuple[Histogram, ...]:
    """Return the histograms for these settings, in the order of their columns."""
    *others, color = _HISTOGRAMS
    histograms = []
    for histogram in others:
        if histogram.grid.directed:
            shape = (*histogram.grid.shape[:-1], n_directions)
            histogram = replace(histogram, grid=replace(histogram.grid, shape=shape))
        histograms.append(histogram)
    if color_weight:
        histograms.append(replace(color, gain=color.gain * (color_weight / DEFAULT_COLOR_WEIGHT)))
    return tuple(histograms)


def column_names(n_directions: int, color_weight: float) -> list[str]:
    """Name the columns, such as `edges_ring1_orientation4_90deg` and `color_luma2_red5_yellow5`."""
    names = []
    for histogram in histograms_of(n_directions, color_weight):
        # A directed grid has one more axis than names, which is that of the directions.
        sizes = zip(histogram.axes, histogram.grid.shape, strict=False)
        bin_names = [[f"{axis}{index}" for index in range(size)] for axis, size in sizes]
        if histogram.grid.directed:
            bin_names.append(direction_names(n_directions))
        names += ["_".join(words) for words in itertools.product([histogram.name], *bin_names)]
    return names


def _sources(n_directions: int) -> np.ndarray:
    """Return `Scaling.sources`: each direction is interpolated between two of the canvas's sectors."""
    positions = np.rint(np.arange(n_directions) * SECTORS * BIN_STEPS / n_directions).astype(np.int64)
    sectors, weights = np.divmod(positions, BIN_STEPS)
    # The directed histograms come first, as rows of `SECTORS` counts. Each of the others' columns is one count.
    row_starts = np.arange(0, Column.CURVATURES, SECTORS)[:, None]
    undirected = np.arange(Column.CURVATURES, Column.PLAINNESS)
    before = np.append(row_starts + sectors % SECTORS, undirected)
    after = np.append(row_starts + (sectors + 1) % SECTORS, undirected)
    after_weights = np.append(np.tile(weights, len(row_starts)), np.zeros_like(undirected))
    return np.column_stack([before, after, after_weights])


def _column_gains(histogram: Histogram) -> np.ndarray:
    """Return a histogram's (2, columns) gains: for a photograph, and for an object without any texture."""
    plain_gain = histogram.gain if histogram.plain_gain is None else histogram.plain_gain
    return np.stack(
        [np.broadcast_to(gain, histogram.grid.shape).ravel() for gain in (histogram.gain, plain_gain)]
    )


@functools.lru_cache(maxsize=32)
def scaling_of(n_directions: int, color_weight: float) -> Scaling:
    """Return how the counts of `canvas_counts` become columns under these settings."""
    histograms = histograms_of(n_directions, color_weight)
    gains = np.hstack([_column_gains(histogram) for histogram in histograms])
    # A fixed divisor stands for a usual total, which grows with the number of directions.
    divisors = [histogram.divisor * n_directions // SECTORS for histogram in histograms]
    return Scaling(
        sources=_constant(_sources(n_directions)),
        edges=offsets_of([histogram.grid.size for histogram in histograms]),
        takes_roots=np.array([histogram.takes_root for histogram in histograms], np.int64),
        divisors=np.array(divisors, np.int64),
        gains=_constant(np.rint(gains * GAIN_UNIT)),
    )


def _constant(table: np.ndarray) -> np.ndarray:
    """Return a read-only int64 copy, which a GPU keeps between calls."""
    table = table.astype(np.int64)
    table.flags.writeable = False
    return table
