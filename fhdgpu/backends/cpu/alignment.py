"""Laying views over a scene: a sweep over all turns, then Gauss-Newton steps. It has no twin on a GPU.

A pose is two complex numbers and a sign: the view's point x + iy lands on center + factor · (sign · x + iy).
"""

import numpy as np

from . import simd
from .jit import inline, inner, jit

#: How many turns a sweep tries at once.
TURNS = 32
#: A squared slope of color that is as likely noise as detail.
NOISE = 6

_MOST_DIFFERENCE = 90  # summed over the channels; whatever hides an object costs no more
_MOST_GAIN = 1.15


def sweep_turns(
    scene: np.ndarray, frames: np.ndarray, radii: np.ndarray, spokes: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each frame and view, the least mean difference and its turn; turns from `TURNS` on are mirrored.

    A frame is x, y and the unit of `radii`. View v has the int16 `spokes[ends[v] : ends[v + 1]]`, each a
    ring, a turn and a color.
    """
    costs, turns = np.empty((len(frames), len(ends) - 1)), np.empty((len(frames), len(ends) - 1), np.int64)
    rays = np.exp(2j * np.pi * np.arange(TURNS) / TURNS)
    polar = np.empty((len(radii), 3, 2 * TURNS), np.int16)
    _sweep(scene, frames, radii, rays, spokes, ends, polar, np.empty(2 * TURNS, np.int16), costs, turns)
    return costs, turns


@inline
def _apart(polar: np.ndarray, at: int, value: int) -> object:
    difference = simd.load(polar, at, 32) - value
    return simd.where(difference > 0, difference, difference * -1)


@inline
def _cost(polar: np.ndarray, at: int, spoke: np.ndarray) -> object:
    total = _apart(polar, at, spoke[2]) + _apart(polar, at + 64, spoke[3]) + _apart(polar, at + 128, spoke[4])
    return simd.where(total < _MOST_DIFFERENCE, total, _MOST_DIFFERENCE)


@jit
def _sweep(
    scene: np.ndarray, frames: np.ndarray, radii: np.ndarray, rays: np.ndarray, spokes: np.ndarray,
    ends: np.ndarray, polar: np.ndarray, sums: np.ndarray, costs: np.ndarray, turns: np.ndarray,
) -> None:  # fmt: skip
    for frame in range(len(frames)):
        for ring in range(len(radii)):
            for turn in range(TURNS):
                offset = rays[turn] * (radii[ring] * frames[frame, 2])
                x = min(max(int(frames[frame, 0] + offset.real + 0.5), 0), scene.shape[1] - 1)
                y = min(max(int(frames[frame, 1] + offset.imag + 0.5), 0), scene.shape[0] - 1)
                for c in range(3):
                    polar[ring, c, turn] = polar[ring, c, turn + TURNS] = scene[y, x, c]
        for view in range(len(ends) - 1):
            plain = mirrored = simd.zeros(np.int16, 32)
            for row in range(ends[view], ends[view + 1]):
                spoke = spokes[np.uintp(row)]
                plain += _cost(polar, spoke[0] * 192 + spoke[1], spoke)
                mirrored += _cost(polar, spoke[0] * 192 + (TURNS // 2 - spoke[1] & TURNS - 1), spoke)
            simd.store(sums, 0, plain)
            simd.store(sums, TURNS, mirrored)
            best = 1 << 30
            for turn in range(2 * TURNS):
                best = min(best, sums[turn] * 64 + turn)
            count = ends[view + 1] - ends[view]
            costs[frame, view], turns[frame, view] = (best >> 6) / count if count else np.inf, best & 63


def refine_poses(
    scene: np.ndarray, points: np.ndarray, poses: np.ndarray, tolerance: float, steps: int
) -> np.ndarray:
    """Improve the (n, 3) complex `poses` of (n, points, 11) views in place.

    A point is x, y, and for red, green and blue the value and its slopes along x and y.
    Gives (n, 2), each from 0 to 1: how well colors agree, within about `tolerance`, and how well details do.
    """
    agreements = np.empty((len(poses), 2))
    _refine(scene, points, poses, float(tolerance), steps, np.empty((4, 5)), agreements)
    return agreements


@inline
def _sample(scene: np.ndarray, at: complex) -> tuple[float, float, float]:
    """Bilinear; far from any color outside the scene."""
    if not (0 <= at.real < scene.shape[1] - 1 and 0 <= at.imag < scene.shape[0] - 1):
        return -999.0, -999.0, -999.0
    x, y, pitch = int(at.real), int(at.imag), 4 * scene.shape[1]
    first, u = y * pitch + 4 * x, at.real - x
    above = simd.load(scene, first, 4) * (1 - u) + simd.load(scene, first + 4, 4) * u
    below = simd.load(scene, first + pitch, 4) * (1 - u) + simd.load(scene, first + pitch + 4, 4) * u
    color, lanes = above + (below - above) * (at.imag - y), simd.arange(4)
    # Adding −0 changes nothing, so each sum compiles to the pick of one lane.
    return (
        np.float64(simd.total(simd.where(lanes == 0, color, -0.0))),
        np.float64(simd.total(simd.where(lanes == 1, color, -0.0))),
        np.float64(simd.total(simd.where(lanes == 2, color, -0.0))),
    )


@inner
def solve(system: np.ndarray) -> None:
    """Run Gauss-Jordan on a positive definite matrix with its right side, which becomes the solution."""
    size = len(system)
    for pivot in range(size):
        scale = 1 / system[pivot, pivot]
        for column in range(size + 1):
            system[pivot, column] *= scale
        for row in range(size):
            factor = system[row, pivot] if row != pivot else 0.0
            for column in range(size + 1):
                system[row, column] -= factor * system[pivot, column]


@inner
def _step(
    scene: np.ndarray, points: np.ndarray, pose: np.ndarray, gain: float, tolerance: float, system: np.ndarray
) -> tuple[float, float]:
    """One robust step, with the view's own slopes. Gives the next gain, and about how far the view moved."""
    center, factor, sign = pose[0], pose[1], pose[2].real
    for row in range(4):
        for column in range(5):
            system[row, column] = (row == column) * (1.0 if row < 2 else 1000.0)
    seen = own = 1e-9
    for point in points:
        x, y = sign * point[0], np.float64(point[1])
        color = _sample(scene, center + factor * complex(x, y))
        errors = (color[0] - gain * point[2], color[1] - gain * point[5], color[2] - gain * point[8])
        weight = 1 / (1 + (errors[0] ** 2 + errors[1] ** 2 + errors[2] ** 2) / (4 * tolerance**2)) ** 2
        xx = xy = yy = ex = ey = 0.0
        for c in range(3):
            dx, dy = sign * point[3 + 3 * c], point[4 + 3 * c]
            xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
            ex, ey = ex + dx * errors[c], ey + dy * errors[c]
            seen, own = seen + weight * color[c], own + weight * point[2 + 3 * c]
        # The point moves by (1, 0), (0, 1), (x, y) and (−y, x) with the shifts, the growth and the turn.
        growth_x, growth_y, turn_x, turn_y = (
            x * xx + y * xy,
            x * xy + y * yy,
            x * xy - y * xx,
            x * yy - y * xy,
        )
        terms = (
            (xx, xy, growth_x, turn_x, -ex),
            (0.0, yy, growth_y, turn_y, -ey),
            (0.0, 0.0, x * growth_x + y * growth_y, x * turn_x + y * turn_y, -x * ex - y * ey),
            (0.0, 0.0, 0.0, x * turn_y - y * turn_x, y * ex - x * ey),
        )
        for row in range(4):
            for column in range(row, 5):
                system[row, column] += weight * terms[row][column]
    for row in range(4):
        for column in range(row):
            system[row, column] = system[column, row]
    solve(system)
    # Robust weights shorten a step, so it is stretched.
    shift, change = 1.4 * complex(system[0, 4], system[1, 4]), 1.4 * complex(system[2, 4], system[3, 4])
    length = abs(shift) + 40 * abs(change)
    damping = min(6 / max(length, 1e-9), 1)
    pose[0], pose[1] = center + factor * shift * damping, factor * (1 + change * damping)
    return min(max(seen / own, 1 / _MOST_GAIN), _MOST_GAIN), length


@inner
def _agreement(
    scene: np.ndarray, points: np.ndarray, pose: np.ndarray, gain: float, tolerance: float
) -> tuple[float, float]:
    center, factor, sign = pose[0], pose[1], pose[2].real
    colors, details, possible = 0.0, 0.0, 0.01
    for point in points:
        at = center + factor * complex(sign * point[0], point[1])
        color = _sample(scene, at)
        left, right = _sample(scene, at - factor * sign), _sample(scene, at + factor * sign)
        above, below = _sample(scene, at - factor * 1j), _sample(scene, at + factor * 1j)
        error = slope = slope_error = 0.0
        for c in range(3):
            dx, dy = gain * point[3 + 3 * c], gain * point[4 + 3 * c]
            error += (color[c] - gain * point[2 + 3 * c]) ** 2
            slope += dx * dx + dy * dy
            slope_error += ((right[c] - left[c]) / 2 - dx) ** 2 + ((below[c] - above[c]) / 2 - dy) ** 2
        colors += 1 / (1 + error / (tolerance**2 + slope))
        # Each point counts as far as its slope stands out from noise, and no further.
        weight = slope / (slope + NOISE)
        details += weight * max(1 - slope_error / (slope + 0.5), 0)
        possible += weight
    return colors / len(points), details / possible


@jit
def _refine(
    scene: np.ndarray, points: np.ndarray, poses: np.ndarray, tolerance: float, steps: int,
    system: np.ndarray, agreements: np.ndarray,
) -> None:  # fmt: skip
    for i in range(len(poses)):
        gain = 1.0
        for _ in range(steps):
            gain, length = _step(scene, points[i], poses[i], gain, tolerance, system)
            if length < 0.1:
                break
        agreements[i, 0], agreements[i, 1] = _agreement(scene, points[i], poses[i], gain, tolerance)
