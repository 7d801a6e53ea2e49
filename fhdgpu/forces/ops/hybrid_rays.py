"""This loop sums correlations over the whole cells of rays under the hybrid force 1 / max(t, cap)², on the CPU.

It gives what the array operations of `fhdgpu.forces.soft.hybrid` give, without their many temporary arrays. `rays`
explains cells, and how their corners are numbered.
"""

import numpy as np

from ...runtime.cpu.jit import inline, inner, jit


@jit
def cut_rays(
    values: np.ndarray,
    noise: np.ndarray,
    caps: np.ndarray,
    table: tuple[np.ndarray, np.ndarray, np.ndarray],
    results: np.ndarray,
) -> None:
    """Cut each ray of (pairs, points) flattened correlations at its pair's cap, and sum the cells on both sides.

    A value up to its pair's `noise` is FFT rounding, and counts as 0. `table` is the positions, weights and edges of a
    `WeightTable` by cell, for the forces 1 and 1 / t².

    `results` is (3 + corners, pairs, rays), and starts as zeros. It gets the integral over the cells that lie wholly
    before or after the cap. For the cell that holds the cap, if there is one, it then gets the distances at which the
    ray enters and leaves it, and the correlation at its corners.
    """
    all_positions, all_weights, all_edges = table
    for pair in range(len(values)):
        correlation = values[pair]
        cap = np.float64(caps[pair])
        for ray in range(len(all_edges)):
            edges = all_edges[ray]
            positions = all_positions[ray]
            constant, inverse_square = all_weights[0, ray], all_weights[1, ray]
            # A short ray is padded by repeating its last edge. Leave those empty cells out.
            n_cells = len(edges) - 1
            while n_cells and edges[n_cells - 1] == edges[n_cells]:
                n_cells -= 1
            cell = 0
            while cell < n_cells and edges[cell + 1] <= cap:
                cell += 1
            before = _weighted_sum(correlation, noise[pair], positions, constant, 0, cell)

            if cell < n_cells and edges[cell] < cap:
                results[1, pair, ray] = edges[cell]
                results[2, pair, ray] = edges[cell + 1]
                for corner in range(len(positions)):
                    # A corner outside the correlation has the weight 0 and a dummy position.
                    if constant[corner, cell] > 0:
                        results[3 + corner, pair, ray] = _above(
                            correlation[positions[corner, cell]], noise[pair]
                        )
                cell += 1

            after = _weighted_sum(correlation, noise[pair], positions, inverse_square, cell, n_cells)
            results[0, pair, ray] = before / cap**2 + after


@inline
def _above(value: float, noise: float) -> float:
    """Return a value of the correlation, or 0 if it cannot be told from noise."""
    return value if value > noise else type(value)(0)


@inner
def _weighted_sum(
    correlation: np.ndarray, noise: float, positions: np.ndarray, weights: np.ndarray, start: int, stop: int
) -> float:
    """Return the sum of one ray's (corners, cells) weights times the correlation, over the cells `start` to `stop`."""
    total = 0.0
    # Four corners are added at a time, so that few additions wait for the running total.
    for first in range(0, len(positions), 4):
        for cell in range(np.uintp(start), np.uintp(stop)):
            products = type(noise)(0)
            for corner in range(4):
                row = np.uintp(first + corner)
                products += _above(correlation[positions[row, cell]], noise) * weights[row, cell]
            total += products
    return total
