"""χ² between FHDs whose layers are first matched by their shape histograms.

An FHD of n layers holds n shape histograms, then a spatial histogram for each pair of layers a < b in reading order.
A matching gives each of the query's layers a *partner* among the row's layers. Sets of layers are bit masks.
"""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, jit

from .. import DistanceFormula, Measure
from ..pruning import Pairs
from ..terms import (
    Operands,
    add_span,
    fast_span_to_four,
    has_fast_formula,
    is_trusted,
    operands_of,
    plain_span,
    zero_sums,
)


class _Problem(NamedTuple):
    """Two matrices of FHDs, and how to compare them."""

    operands: Operands
    n_layers: int
    n_bins: int  # in each histogram
    shape_weight: float
    spatial_weight: float


class _Scratch(NamedTuple):
    """The working arrays for one pair of FHDs."""

    costs: np.ndarray  # χ² between the shapes of the query's layer a and the row's layer b, at a · n + b
    completions: np.ndarray  # see `_fill_completions`; empty for greedy matching
    partners: np.ndarray  # (n,) int64


def matched_distances(
    x: np.ndarray,
    y: np.ndarray,
    pairs: Pairs,
    n_layers: int,
    optimal: bool,
    weights: tuple[float, ...],
    formula: DistanceFormula,
) -> np.ndarray:
    """Return χ² for each pair of rows of `x` and `y` once their layers are matched, optimally or greedily."""
    out = np.empty(len(pairs.rows), x.dtype)
    # A vector holds a histogram for each of the n layers and for each pair of them: n (n + 1) / 2 in all.
    n_bins = x.shape[1] // (n_layers * (n_layers + 1) // 2)
    shape_weight, spatial_weight = map(float, weights)
    problem = _Problem(operands_of(x, y, formula), n_layers, n_bins, shape_weight, spatial_weight)
    scratch = _Scratch(
        costs=np.empty(n_layers**2 + 3),  # `_fill_fast_costs` writes up to three values past the last
        completions=np.empty(1 << n_layers if optimal else 0),
        partners=np.empty(n_layers, np.int64),
    )
    _match_pairs(problem, optimal, pairs.queries, pairs.rows, scratch, out)
    return out


@inline
def _fill_fast_costs(problem: _Problem, query_offset: int, row_offset: int, costs: np.ndarray) -> float:
    """Write χ² between all shape histograms of two FHDs into `costs`, by the fast formula.

    Return their sum, which is not finite if any of them overflowed.

    The offsets are where the two vectors start in flat memory. `costs[a · n_layers + b]` compares the query's layer a
    with the row's layer b. Four of the row's layers are taken at a time, repeating the last if need be.
    """
    operands, n_layers, n_bins, _, _ = problem
    total = 0.0
    for layer in range(n_layers):
        own_offset = query_offset + layer * n_bins
        for first in range(0, n_layers, 4):
            offsets = (
                row_offset + first * n_bins,
                row_offset + min(first + 1, n_layers - 1) * n_bins,
                row_offset + min(first + 2, n_layers - 1) * n_bins,
                row_offset + min(first + 3, n_layers - 1) * n_bins,
            )
            four_costs = fast_span_to_four(
                operands.queries, own_offset, operands.rows, offsets, np.int64(0), n_bins, Measure.CHI2.value
            )
            # What spills past a layer's costs is overwritten by the next layer's, or lands in the spare end.
            for place in range(4):
                costs[np.uintp(layer * n_layers + first + place)] = four_costs[place]
            total += four_costs[0] + four_costs[1] + four_costs[2] + four_costs[3]
    return total


@inline
def _fill_plain_costs(problem: _Problem, query_offset: int, row_offset: int, costs: np.ndarray) -> None:
    """Write χ² between all shape histograms of two FHDs into `costs`, term by term in float64.

    The offsets are where the two vectors start in flat memory. `costs[a · n_layers + b]` compares the query's layer a
    with the row's layer b.
    """
    n_bins = problem.n_bins
    for layer in range(problem.n_layers):
        for partner in range(problem.n_layers):
            own_offset = query_offset + layer * n_bins
            other_offset = row_offset + partner * n_bins
            costs[layer * problem.n_layers + partner] = plain_span(
                problem.operands, own_offset, other_offset, n_bins
            )


@inline
def _fill_completions(costs: np.ndarray, n_layers: int, completions: np.ndarray) -> None:
    """Solve the assignment problem by dynamic programming over sets of partners.

    `completions[taken]` becomes the least cost of matching the remaining layers, when the first layers have taken
    the partners in the bit mask `taken`.
    """
    # A partner is the row's layer that one of the query's is matched to, at `costs[layer · n_layers + partner]`.
    all_layers = (1 << n_layers) - 1
    completions[all_layers] = 0
    for taken in range(all_layers - 1, -1, -1):
        layer = simd.count_bits(taken)
        free = all_layers - taken
        least = np.inf
        while free:
            partner = simd.lowest_bit(free)
            cost = costs[np.uintp(layer * n_layers + partner)] + completions[np.uintp(taken | 1 << partner)]
            least = min(least, cost)
            free &= free - 1
        completions[np.uintp(taken)] = least


@inline
def _choose_partners(n_layers: int, optimal: bool, scratch: _Scratch) -> float:
    """Write each layer's partner into `scratch.partners`, and return the sum of their shape costs.

    Each layer in turn takes the cheapest free partner, and the first of equals. For an optimal matching, a
    partner's cost includes the best completion of the matching.
    """
    if optimal:
        _fill_completions(scratch.costs, n_layers, scratch.completions)
    # A partner is one of the row's layers. `taken` and `free` have a bit for each.
    taken = 0
    total = 0.0
    for layer in range(n_layers):
        free = (1 << n_layers) - 1 - taken
        best = simd.lowest_bit(free)
        least = np.inf
        while free:
            partner = simd.lowest_bit(free)
            cost = scratch.costs[np.uintp(layer * n_layers + partner)]
            if optimal:
                cost += scratch.completions[np.uintp(taken | 1 << partner)]
            best = partner if cost < least else best
            least = min(least, cost)
            free &= free - 1
        scratch.partners[layer] = best
        taken |= 1 << best
        total += scratch.costs[np.uintp(layer * n_layers + best)]
    return total


@inline
def _spatial_start(problem: _Problem, layer: int, other_layer: int) -> int:
    """Return the first column of the spatial histogram between two different layers, in either order.

    A vector holds each layer's shape histogram, then a spatial one for each pair: (0, 1), (0, 2), ..., (1, 2), ...
    """
    low = min(layer, other_layer)
    high = max(layer, other_layer)
    n_earlier_pairs = low * problem.n_layers - low * (low + 1) // 2 + (high - low - 1)
    return (problem.n_layers + n_earlier_pairs) * problem.n_bins


@inline
def _spatial_cost(
    problem: _Problem, query_offset: int, row_offset: int, partners: np.ndarray, is_fast: bool
) -> float:
    """Return χ² between all spatial histograms of two matched FHDs, by the fast formula or the plain one.

    The query's layer a is matched to the row's layer `partners[a]`. A row stores each pair of layers only in
    increasing order. The other order is that histogram rotated by 180°, which swaps its halves.
    """
    half = problem.n_bins // 2
    sums = zero_sums(problem.operands.rows)
    plain_total = 0.0
    for layer in range(problem.n_layers):
        for later_layer in range(layer + 1, problem.n_layers):
            own_offset = query_offset + _spatial_start(problem, layer, later_layer)
            start = row_offset + _spatial_start(problem, partners[layer], partners[later_layer])
            shift = half if partners[layer] > partners[later_layer] else 0
            for other_offset in start + shift, start + half - shift:
                if is_fast:
                    sums = add_span(sums, problem.operands, own_offset, other_offset, half)
                else:
                    plain_total += plain_span(problem.operands, own_offset, other_offset, half)
                own_offset += half
    return simd.total(sums) + plain_total


@jit
def _match_pairs(
    problem: _Problem,
    optimal: bool,
    queries: np.ndarray,
    rows: np.ndarray,
    scratch: _Scratch,
    out: np.ndarray,
) -> None:
    """Write into `out` the matched distance of each pair of a query and a row, whose numbers are listed.

    The layers are paired by the χ² of their shape histograms, optimally or greedily, and the spatial histograms
    follow that pairing. A result of the fast formula that is not accurate is computed again by the plain one.
    """
    width = problem.operands.rows.shape[1]
    for pair in range(len(out)):
        query_offset = queries[pair] * width
        row_offset = rows[pair] * width
        for is_fast in has_fast_formula(problem.operands), False:
            sum_of_costs = 0.0
            if is_fast:
                sum_of_costs = _fill_fast_costs(problem, query_offset, row_offset, scratch.costs)
            else:
                _fill_plain_costs(problem, query_offset, row_offset, scratch.costs)
            shapes = _choose_partners(problem.n_layers, optimal, scratch)
            spatial = _spatial_cost(problem, query_offset, row_offset, scratch.partners, is_fast)
            distance = problem.shape_weight * shapes + problem.spatial_weight * spatial
            out[pair] = distance
            if not is_fast or (sum_of_costs < np.inf and is_trusted(distance, problem.operands.min_trusted)):
                break
