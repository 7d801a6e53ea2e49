"""Aligning color samples of views with a scene: a search over all rotations, then Gauss-Newton refinement.

A pose is three complex numbers: a center, a factor, and a sign that is −1 for a mirrored view. The view's point x + iy
lands on center + factor · (sign · x + iy). Scenes are (H, W, 4) float32. These loops have no twin on a GPU.
"""

from typing import NamedTuple

import numpy as np

from . import simd
from .jit import inline, inner, jit

#: The number of angles on a ring of polar samples, which is also the number of rotations that are tried.
N_POLAR_ANGLES = 32
#: The squared slope of color, summed over the channels, that is as likely noise as detail.
SLOPE_NOISE = 6

# The columns of a polar sample.
_RING, _ANGLE, _RED, _GREEN, _BLUE = range(5)
# The columns of a point: its position, and then three columns for each channel, starting with red's.
_X, _Y, _VALUE, _X_SLOPE, _Y_SLOPE = range(5)
# The entries of a pose.
_CENTER, _FACTOR, _SIGN = range(3)

# The scene's rings hold each angle twice in a row, so that one vector load reads any cyclic shift.
_CHANNEL_STRIDE = 2 * N_POLAR_ANGLES
_RING_STRIDE = 3 * _CHANNEL_STRIDE
_MAX_SAMPLE_COST = (
    90  # the L1 color difference at which a sample's cost is capped, so that occlusion costs little
)
_MAX_GAIN = 1.15
_N_PARAMETERS = 4  # two shifts, growth and rotation
_STEP_STRETCH = 1.4  # Robust weights shorten a Gauss-Newton step, and this makes up for it.
_MAX_STEP = 6  # pixels
_CONVERGED_STEP = 0.1  # pixels
_TYPICAL_RADIUS = 40  # pixels; it converts growth and rotation into a distance moved


class _RotationScratch(NamedTuple):
    """The working arrays of `match_rotations`."""

    directions: np.ndarray  # (N_POLAR_ANGLES,) complex unit vectors
    rings: np.ndarray  # (rings, 3, 2 * N_POLAR_ANGLES) int16 colors of the scene
    sums: np.ndarray  # (2 * N_POLAR_ANGLES,) int16 costs of one view's rotations


def match_rotations(
    scene: np.ndarray, guesses: np.ndarray, radii: np.ndarray, samples: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compare views' polar samples with a scene in every rotation, mirrored too, around several guessed centers.

    A guess is x, y and the unit of the rings' `radii`. View v has the int16 `samples[starts[v] : starts[v + 1]]`,
    each of which is a ring, an angle and an RGB color. Return two (guesses, views) arrays: the least mean color
    difference, and the rotation that gives it. Rotations from `N_POLAR_ANGLES` on are those of the mirrored view.
    """
    shape = (len(guesses), len(starts) - 1)
    costs = np.empty(shape)
    rotations = np.empty(shape, np.int64)
    scratch = _RotationScratch(
        directions=np.exp(2j * np.pi * np.arange(N_POLAR_ANGLES) / N_POLAR_ANGLES),
        rings=np.empty((len(radii), 3, _CHANNEL_STRIDE), np.int16),
        sums=np.empty(2 * N_POLAR_ANGLES, np.int16),
    )
    _match_rotations(scene, guesses, radii, samples, starts, scratch, costs, rotations)
    return costs, rotations


@inline
def _absolute_differences(rings: np.ndarray, index: int, value: int) -> object:
    """Return the vector of |x − value| for the 32 elements x of the flattened `rings` from `index` on."""
    differences = simd.load(rings, index, 32) - value
    return simd.where(differences > 0, differences, differences * -1)


@inline
def _sample_costs(rings: np.ndarray, sample: np.ndarray, angle: int) -> object:
    """Return the capped L1 differences between a sample's color and its ring's 32 colors from `angle` onward.

    `sample` is a ring, an angle and an RGB color. `rings` is the scene's (rings, 3, 64) colors, with all 32 angles
    twice in a row, so that one load reads any cyclic shift.
    """
    index = sample[_RING] * _RING_STRIDE + angle
    costs = (
        _absolute_differences(rings, index, sample[_RED])
        + _absolute_differences(rings, index + _CHANNEL_STRIDE, sample[_GREEN])
        + _absolute_differences(rings, index + 2 * _CHANNEL_STRIDE, sample[_BLUE])
    )
    return simd.where(costs < _MAX_SAMPLE_COST, costs, _MAX_SAMPLE_COST)


@inner
def _sample_rings(scene: np.ndarray, guess: np.ndarray, radii: np.ndarray, scratch: _RotationScratch) -> None:
    """Write the scene's nearest-pixel colors on the rings around one guess into `scratch.rings`.

    The guess is x, y and the unit of `radii`. Each ring's angles are written twice in a row, so that one vector load
    reads any cyclic shift.
    """
    center_x, center_y, unit = guess[0], guess[1], guess[2]
    for ring in range(len(radii)):
        for angle in range(N_POLAR_ANGLES):
            offset = scratch.directions[angle] * (radii[ring] * unit)
            x = min(max(int(center_x + offset.real + 0.5), 0), scene.shape[1] - 1)
            y = min(max(int(center_y + offset.imag + 0.5), 0), scene.shape[0] - 1)
            for channel in range(3):
                scratch.rings[ring, channel, angle] = scene[y, x, channel]
                scratch.rings[ring, channel, angle + N_POLAR_ANGLES] = scene[y, x, channel]


@jit
def _match_rotations(
    scene: np.ndarray,
    guesses: np.ndarray,
    radii: np.ndarray,
    samples: np.ndarray,
    starts: np.ndarray,
    scratch: _RotationScratch,
    costs: np.ndarray,
    rotations: np.ndarray,
) -> None:
    """Write each view's least mean color difference from the scene around each guessed center, and its rotation.

    A *view* is an image of the object that is sought. View v has the `samples` from `starts[v]` to `starts[v + 1]`,
    each a ring, an angle and an RGB color. A guess is x, y and the unit of the rings' `radii`. `costs` and
    `rotations` are (guesses, views), and rotations from `N_POLAR_ANGLES` on are mirrored. Each of the 32 SIMD lanes
    sums the costs of one rotation.
    """
    rings = scratch.rings
    sums = scratch.sums
    for guess in range(len(guesses)):
        _sample_rings(scene, guesses[guess], radii, scratch)
        for view in range(len(starts) - 1):
            direct = simd.zeros(np.int16, 32)
            mirrored = simd.zeros(np.int16, 32)
            for row in range(starts[view], starts[view + 1]):
                sample = samples[np.uintp(row)]
                mirrored_angle = (N_POLAR_ANGLES // 2 - sample[_ANGLE]) & (N_POLAR_ANGLES - 1)
                direct += _sample_costs(rings, sample, sample[_ANGLE])
                mirrored += _sample_costs(rings, sample, mirrored_angle)
            simd.store(sums, 0, direct)
            simd.store(sums, N_POLAR_ANGLES, mirrored)

            # With the rotation in the low 6 bits, one minimum finds both the least cost and its rotation.
            best = 1 << 30
            for rotation in range(2 * N_POLAR_ANGLES):
                best = min(best, sums[rotation] * 64 + rotation)
            n_samples = starts[view + 1] - starts[view]
            costs[guess, view] = (best >> 6) / n_samples if n_samples else np.inf
            rotations[guess, view] = best & 63


def refine_similarities(
    scene: np.ndarray, points: np.ndarray, poses: np.ndarray, tolerance: float, n_steps: int
) -> np.ndarray:
    """Refine the (views, 3) complex `poses` in place by robust Gauss-Newton steps, and return how well they match.

    `points` is (views, points, 11): x, y, and for each of red, green and blue the value and its slopes along x and y.
    The result is (views, 2), each from 0 to 1: how well colors agree to within about `tolerance`, and how well
    gradients agree.
    """
    agreements = np.empty((len(poses), 2))
    system = np.empty((_N_PARAMETERS, _N_PARAMETERS + 1))
    _refine_similarities(scene, points, poses, float(tolerance), n_steps, system, agreements)
    return agreements


@inline
def _color_at(scene: np.ndarray, position: complex) -> tuple[float, float, float]:
    """Return the bilinearly interpolated RGB color at x + iy. Outside the scene it is far from every real color."""
    if not (0 <= position.real < scene.shape[1] - 1 and 0 <= position.imag < scene.shape[0] - 1):
        return -999.0, -999.0, -999.0
    x = int(position.real)
    y = int(position.imag)
    row_stride = 4 * scene.shape[1]
    top_left = y * row_stride + 4 * x
    bottom_left = top_left + row_stride
    right = position.real - x
    above = simd.load(scene, top_left, 4) * (1 - right) + simd.load(scene, top_left + 4, 4) * right
    below = simd.load(scene, bottom_left, 4) * (1 - right) + simd.load(scene, bottom_left + 4, 4) * right
    color = above + (below - above) * (position.imag - y)
    # Adding −0 changes nothing, so each sum compiles to the extraction of one lane.
    lanes = simd.arange(4)
    return (
        np.float64(simd.total(simd.where(lanes == 0, color, -0.0))),
        np.float64(simd.total(simd.where(lanes == 1, color, -0.0))),
        np.float64(simd.total(simd.where(lanes == 2, color, -0.0))),
    )


@inner
def solve_in_place(system: np.ndarray) -> None:
    """Solve the (n, n + 1) augmented system of a positive definite matrix by Gauss-Jordan elimination.

    The last column becomes the solution.
    """
    size = len(system)
    for pivot in range(size):
        scale = 1 / system[pivot, pivot]
        for column in range(size + 1):
            system[pivot, column] *= scale
        for row in range(size):
            factor = system[row, pivot] if row != pivot else 0.0
            for column in range(size + 1):
                system[row, column] -= factor * system[pivot, column]


@inline
def _add_point(
    system: np.ndarray,
    x: float,
    y: float,
    tensor: tuple[float, float, float],
    error_gradient: tuple[float, float],
    weight: float,
) -> None:
    """Add one point's terms to the upper triangle and the right side of the similarity's normal equations.

    `tensor` is the structure tensor xx, xy and yy of the view's colors at (x, y). `error_gradient` is the sum over the
    channels of the color's gradient times its error.
    """
    xx, xy, yy = tensor
    error_x, error_y = error_gradient
    # The four parameters move the point along (1, 0), (0, 1), (x, y) and (−y, x). The tensor maps the last two here.
    growth_x = x * xx + y * xy
    growth_y = x * xy + y * yy
    rotation_x = x * xy - y * xx
    rotation_y = x * yy - y * xy
    terms = (
        (xx, xy, growth_x, rotation_x, -error_x),
        (0.0, yy, growth_y, rotation_y, -error_y),
        (0.0, 0.0, x * growth_x + y * growth_y, x * rotation_x + y * rotation_y, -x * error_x - y * error_y),
        (0.0, 0.0, 0.0, x * rotation_y - y * rotation_x, y * error_x - x * error_y),
    )
    for row in range(_N_PARAMETERS):
        for column in range(row, _N_PARAMETERS + 1):
            system[row, column] += weight * terms[row][column]


@inner
def _gauss_newton_step(
    scene: np.ndarray, points: np.ndarray, pose: np.ndarray, gain: float, tolerance: float, system: np.ndarray
) -> tuple[float, float]:
    """Move one view's pose by one robust step, linearized with the view's own slopes.

    A *view* is an image of the object that is sought. Each of its `points` is x, y, and for each of red, green and blue
    the value and its slopes along x and y. `pose` is three complex numbers, which put x + iy on the scene at
    center + factor · (sign · x + iy). The unknowns are two shifts, growth and rotation, and `system` is (4, 5) scratch
    for their normal equations. A color error of twice `tolerance` gets a quarter of the weight.

    `gain` multiplies the view's colors. Return its next estimate, and about how many pixels the step asked for.
    """
    center = pose[_CENTER]
    factor = pose[_FACTOR]
    sign = pose[_SIGN].real
    # The diagonal starts with a damping term, which is larger for growth and rotation as they move points further.
    for row in range(_N_PARAMETERS):
        for column in range(_N_PARAMETERS + 1):
            system[row, column] = 0.0
        system[row, row] = 1.0 if row < 2 else 1000.0

    scene_total = 1e-9
    view_total = 1e-9
    for point in points:
        x = sign * point[_X]
        y = np.float64(point[_Y])
        color = _color_at(scene, center + factor * complex(x, y))
        errors = (
            color[0] - gain * point[_VALUE],
            color[1] - gain * point[_VALUE + 3],
            color[2] - gain * point[_VALUE + 6],
        )
        # This is the Geman-McClure weight, under which a point that is hidden hardly counts.
        weight = 1 / (1 + (errors[0] ** 2 + errors[1] ** 2 + errors[2] ** 2) / (4 * tolerance**2)) ** 2
        xx = xy = yy = error_x = error_y = 0.0
        for channel in range(3):
            x_slope = sign * point[_X_SLOPE + 3 * channel]
            y_slope = point[_Y_SLOPE + 3 * channel]
            xx += x_slope * x_slope
            xy += x_slope * y_slope
            yy += y_slope * y_slope
            error_x += x_slope * errors[channel]
            error_y += y_slope * errors[channel]
            scene_total += weight * color[channel]
            view_total += weight * point[_VALUE + 3 * channel]
        _add_point(system, x, y, (xx, xy, yy), (error_x, error_y), weight)

    for row in range(_N_PARAMETERS):
        for column in range(row):
            system[row, column] = system[column, row]
    solve_in_place(system)
    solution = system[:, _N_PARAMETERS]
    shift = _STEP_STRETCH * complex(solution[0], solution[1])
    factor_change = _STEP_STRETCH * complex(solution[2], solution[3])
    length = abs(shift) + _TYPICAL_RADIUS * abs(factor_change)
    shortening = min(_MAX_STEP / max(length, 1e-9), 1)
    pose[_CENTER] = center + factor * shift * shortening
    pose[_FACTOR] = factor * (1 + factor_change * shortening)
    return min(max(scene_total / view_total, 1 / _MAX_GAIN), _MAX_GAIN), length


@inner
def _measure_agreement(
    scene: np.ndarray, points: np.ndarray, pose: np.ndarray, gain: float, tolerance: float
) -> tuple[float, float]:
    """Return how well one view's colors, and how well its gradients, match the scene in a pose, each from 0 to 1.

    A *view* is an image of the object that is sought. Each of its `points` is x, y, and for each of red, green and
    blue the value and its slopes along x and y, which `gain` multiplies. `pose` puts x + iy on the scene at center +
    factor · (sign · x + iy). In a flat area, a color error of `tolerance` scores one half. The small constants only
    keep divisors from 0.
    """
    center = pose[_CENTER]
    factor = pose[_FACTOR]
    sign = pose[_SIGN].real
    color_sum = 0.0
    detail_sum = 0.0
    detail_weights = 0.01
    for point in points:
        position = center + factor * complex(sign * point[_X], point[_Y])
        color = _color_at(scene, position)
        # These neighbors lie along the view's axes, so their differences compare with the view's slopes.
        left = _color_at(scene, position - factor * sign)
        right = _color_at(scene, position + factor * sign)
        above = _color_at(scene, position - factor * 1j)
        below = _color_at(scene, position + factor * 1j)
        color_error = squared_slope = slope_error = 0.0
        for channel in range(3):
            x_slope = gain * point[_X_SLOPE + 3 * channel]
            y_slope = gain * point[_Y_SLOPE + 3 * channel]
            x_error = (right[channel] - left[channel]) / 2 - x_slope
            y_error = (below[channel] - above[channel]) / 2 - y_slope
            color_error += (color[channel] - gain * point[_VALUE + 3 * channel]) ** 2
            squared_slope += x_slope * x_slope + y_slope * y_slope
            slope_error += x_error**2 + y_error**2
        # On an edge, a misalignment of one pixel changes the color by the slope, so that much more is tolerated.
        color_sum += 1 / (1 + color_error / (tolerance**2 + squared_slope))
        # A point's gradient counts as far as it stands out from noise, and no further.
        weight = squared_slope / (squared_slope + SLOPE_NOISE)
        detail_sum += weight * max(1 - slope_error / (squared_slope + 0.5), 0)
        detail_weights += weight
    return color_sum / len(points), detail_sum / detail_weights


@jit
def _refine_similarities(
    scene: np.ndarray,
    points: np.ndarray,
    poses: np.ndarray,
    tolerance: float,
    n_steps: int,
    system: np.ndarray,
    agreements: np.ndarray,
) -> None:
    """Step each view's pose until it converges or has had `n_steps`, and write its two agreements.

    A *view* is an image of the object that is sought, given as sample `points`. Its pose is a similarity transform
    into the scene, refined in place along with a `gain` on its brightness. The agreements are those of the colors and
    of the gradients, each from 0 to 1. `system` is scratch.
    """
    for i in range(len(poses)):
        gain = 1.0
        for _ in range(n_steps):
            gain, length = _gauss_newton_step(scene, points[i], poses[i], gain, tolerance, system)
            if length < _CONVERGED_STEP:
                break
        agreements[i, 0], agreements[i, 1] = _measure_agreement(scene, points[i], poses[i], gain, tolerance)
