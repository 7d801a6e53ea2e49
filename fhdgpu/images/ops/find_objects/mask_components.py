"""The connected components of a bit plane, found by joining its horizontal runs. Twin of mask_components.cuh."""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner, jit
from fhdgpu.runtime.cpu.union_find import find, join

from . import LEGEND_BAND_RATIO, SPECK_RATIO, Keep
from .background_planes import model_coordinate
from .planes import LANES, PlaneShape, left_neighbors, pack_mask, plane_shape


class Runs(NamedTuple):
    """Scratch space with an entry for each horizontal run of set pixels, in reading order."""

    rows: np.ndarray
    starts: np.ndarray  # the first column
    stops: np.ndarray  # the column after the last
    roots: np.ndarray  # the first run of the same component; union-find's parents until all runs are joined
    scores: np.ndarray  # at a component's root, a sum over the component, such as its area

    @classmethod
    def allocate(cls, shapes: np.ndarray) -> "Runs":
        """Return uninitialized space for the runs of an image of any of these (height, width) `shapes`."""
        max_runs = int((shapes[:, 0] * (shapes[:, 1] // 2 + 1)).max())
        arrays = np.empty((4, max_runs), np.int32)
        return cls(arrays[0], arrays[1], arrays[2], arrays[3], np.empty(max_runs, np.int64))


class Box(NamedTuple):
    """A rectangle of pixels. Those at `bottom` and `right` are just outside it."""

    top: int
    left: int
    bottom: int
    right: int


class Components(NamedTuple):
    """A summary of the 8-connected components of a bit plane."""

    n_runs: int
    largest_root: int  # the first run of the largest component
    largest_area: int
    second_area: int  # that of the second largest, or 0
    is_tray: bool  # whether there are so many that the largest has under a fifth of their area


def connected_runs(mask: np.ndarray) -> Runs:
    """Return the runs of a 2-D uint8 mask. The roots are those of 8-connected components, and score their areas."""
    height, width = mask.shape
    runs = Runs.allocate(np.array([mask.shape]))
    bits = np.empty((height, (width + LANES - 1) // LANES), np.int64)
    n_runs = _connect_mask(mask.ravel(), height, width, bits, runs)
    return Runs._make(field[:n_runs] for field in runs)


@inner
def _connect_runs(bits: np.ndarray, shape: PlaneShape, joins_diagonally: bool, runs: Runs) -> int:
    """List the runs of a bit plane with their components' roots and zero scores, and return their number.

    A *run* is a horizontal stretch of set pixels, and a component's *root* is its first run. Each word holds 64
    pixels of a row, with the leftmost in bit 0. Components are 8-connected if `joins_diagonally`, and else
    4-connected.
    """
    n_runs = 0
    above = 0  # the first run of the row above that may touch the current run or a later one
    for y in range(shape.height):
        first_in_row = n_runs
        is_open = False
        for word in range(shape.words):
            # Each change from the left neighbor starts or ends a run.
            changes = bits[y, word] ^ left_neighbors(bits, y, word)
            while changes:
                x = word * LANES + simd.lowest_bit(changes)
                changes &= changes - 1
                if is_open:
                    runs.stops[n_runs - 1] = x
                else:
                    runs.rows[n_runs] = y
                    runs.starts[n_runs] = x
                    runs.stops[n_runs] = shape.width
                    runs.roots[n_runs] = n_runs
                    runs.scores[n_runs] = 0
                    n_runs += 1
                is_open = not is_open
        # Join each run of this row with the runs that it touches in the row above.
        for run in range(first_in_row, n_runs):
            while above < first_in_row and runs.stops[above] + joins_diagonally <= runs.starts[run]:
                above += 1
            other = above
            while other < first_in_row and runs.starts[other] < runs.stops[run] + joins_diagonally:
                join(runs.roots, other, run)
                other += 1
        above = first_in_row
    for run in range(n_runs):
        runs.roots[run] = find(runs.roots, run)
    return n_runs


@inline
def _erase_run(bits: np.ndarray, y: int, start: int, stop: int) -> None:
    """Clear the pixels of the row y of a bit plane from the column `start` to just before `stop`."""
    for word in range(start // LANES, (stop - 1) // LANES + 1):
        from_start = -1 << max(start - word * LANES, 0)
        from_stop = -1 << (stop - word * LANES) if stop < (word + 1) * LANES else 0
        bits[y, word] &= ~from_start | from_stop


@inner
def keep_reaching_border(bits: np.ndarray, shape: PlaneShape, runs: Runs) -> None:
    """Erase the 4-connected components of a bit plane that do not reach the image's border."""
    n_runs = _connect_runs(bits, shape, joins_diagonally=np.bool_(False), runs=runs)
    for run in range(n_runs):
        y = runs.rows[run]
        if y == 0 or y == shape.height - 1 or runs.starts[run] == 0 or runs.stops[run] == shape.width:
            runs.scores[runs.roots[run]] = 1
    for run in range(n_runs):
        if not runs.scores[runs.roots[run]]:
            _erase_run(bits, runs.rows[run], runs.starts[run], runs.stops[run])


@inline
def legend_band(side: int, shape: PlaneShape) -> int:
    """Return the depth of the band along one side in which a legend may lie.

    `side` is 0 for the bottom, 1 for the top, 2 for the right and 3 for the left.
    """
    height, width = shape.height, shape.width
    return min(max(height, width) // LEGEND_BAND_RATIO, (height if side < 2 else width) // 2)


@inline
def beyond_band(side: int, band: int, shape: PlaneShape) -> Box:
    """Return an image without the `band` rows or columns along one side, which is numbered as for `legend_band`."""
    height, width = shape.height, shape.width
    return Box(
        band * (side == 1), band * (side == 3), height - band * (side == 0), width - band * (side == 2)
    )


@inline
def _meets(runs: Runs, run: int, box: Box) -> bool:
    """Return whether a run has a pixel in a box."""
    return (
        box.top <= runs.rows[run] < box.bottom and runs.starts[run] < box.right and runs.stops[run] > box.left
    )


@inner
def erase_reaching(bits: np.ndarray, shape: PlaneShape, box: Box, runs: Runs) -> int:
    """Erase the 8-connected components of a bit plane that have a pixel in a box, and return the number of runs.

    The roots of the erased components get the score 1, and the others 0.
    """
    n_runs = _connect_runs(bits, shape, joins_diagonally=np.bool_(True), runs=runs)
    for run in range(n_runs):
        runs.scores[runs.roots[run]] |= _meets(runs, run, box)
    for run in range(n_runs):
        if runs.scores[runs.roots[run]]:
            _erase_run(bits, runs.rows[run], runs.starts[run], runs.stops[run])
    return n_runs


@inner
def is_clear_of_erased(box: Box, runs: Runs, n_runs: int) -> bool:
    """Return whether none of the components that `erase_reaching` has erased had a pixel in this box."""
    n_meeting = 0
    for run in range(n_runs):
        n_meeting += runs.scores[runs.roots[run]] * _meets(runs, run, box)
    return n_meeting == 0


@inline
def _centrality(position: int, size: int) -> int:
    """Return a positive, bell-shaped weight like (1 − t²)⁴, for a position at t from −1 to 1 along an axis."""
    # The coordinate is 64 t, so the closeness is 32 (1 − t²). The shifts keep the weights' sums small.
    coordinate = model_coordinate(position, size)
    closeness = (64 * 64 - coordinate * coordinate) >> 7
    return ((closeness * closeness * closeness * closeness) >> 6) + 1


@inner
def _most_central_root(runs: Runs, n_runs: int, shape: PlaneShape, frame: int) -> int:
    """Return the root of the component that has the most weight near the image's middle. Overwrites the scores.

    A component's *root* is its first horizontal run. The runs' coordinates and `shape` leave out a band of `frame`
    pixels around the image, but the weights span the whole image.
    """
    for run in range(n_runs):
        runs.scores[run] = 0
    for run in range(n_runs):
        weight = 0
        for x in range(np.int64(runs.starts[run]), np.int64(runs.stops[run])):
            weight += _centrality(x + frame, shape.width + 2 * frame)
        weight *= _centrality(runs.rows[run] + frame, shape.height + 2 * frame)
        runs.scores[runs.roots[run]] += weight
    best = 0
    for run in range(n_runs):
        if runs.scores[run] > runs.scores[best]:
            best = run
    return best


@inner
def measure_components(bits: np.ndarray, shape: PlaneShape, runs: Runs) -> Components:
    """Find the 8-connected components of a bit plane, and leave their areas as the scores of their roots."""
    n_runs = _connect_runs(bits, shape, joins_diagonally=np.bool_(True), runs=runs)
    for run in range(n_runs):
        runs.scores[runs.roots[run]] += runs.stops[run] - runs.starts[run]
    largest_root = 0
    largest_area = 0
    second_area = 0
    total_area = 0
    for run in range(n_runs):
        area = runs.scores[run]
        total_area += area
        second_area = max(second_area, min(area, largest_area))
        if area > largest_area:
            largest_root = run
            largest_area = area
    return Components(n_runs, largest_root, largest_area, second_area, 5 * largest_area < total_area)


@inner
def keep_components(
    bits: np.ndarray, shape: PlaneShape, frame: int, keep: int, components: Components, runs: Runs
) -> None:
    """Erase the components of a bit plane that the `Keep` value leaves out. `measure_components` comes first.

    `Keep.ALL` drops only *specks*, which are over `SPECK_RATIO` times smaller than the largest component. `frame` is
    the width of a band around the image that the plane leaves out.
    """
    main_root = components.largest_root
    if keep == Keep.CENTRAL:
        main_root = _most_central_root(runs, components.n_runs, shape, frame)
    for run in range(components.n_runs):
        root = runs.roots[run]
        if root == main_root:
            continue
        if keep != Keep.ALL or runs.scores[root] * SPECK_RATIO < components.largest_area:
            _erase_run(bits, runs.rows[run], runs.starts[run], runs.stops[run])


@jit
def _connect_mask(mask: np.ndarray, height: int, width: int, bits: np.ndarray, runs: Runs) -> int:
    """Fill in `runs` for a flat mask, and return their number. The bit plane `bits` is scratch."""
    shape = plane_shape(height, width)
    pack_mask(mask, shape, bits)
    return measure_components(bits, shape, runs).n_runs
