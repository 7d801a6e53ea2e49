"""Drawing synthetic butterflies of eight species.

A point of the image is a complex number x + iy, with both from −1 to 1 and y pointing up. So multiplying by
exp(iθ) rotates it by θ.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image

_ORANGE = (232, 126, 32)
_BLUE = (52, 120, 214)
_YELLOW = (240, 206, 70)
_RED = (196, 44, 40)
_BLACK = (34, 28, 30)
_WHITE = (246, 242, 230)
_SUPERSAMPLING = 2  # A drawing is made this many times larger and then reduced, to smooth its edges.


class Species(NamedTuple):
    """The look of a species' wings."""

    wing_color: tuple[int, int, int]
    marking_color: tuple[int, int, int]
    pattern: str


#: The species share their colors, so that only the colors' layout tells some of them apart.
SPECIES = {
    "blue-banded": Species(_BLUE, _BLACK, "band"),
    "blue-eyed": Species(_BLUE, _BLACK, "eye"),
    "orange-edged": Species(_ORANGE, _BLACK, "edge"),
    "orange-spotted": Species(_ORANGE, _BLACK, "spots"),
    "orange-veined": Species(_ORANGE, _BLACK, "veins"),
    "red-banded": Species(_BLACK, _RED, "band"),
    "yellow-edged": Species(_YELLOW, _BLACK, "edge"),
    "yellow-striped": Species(_YELLOW, _BLACK, "stripes"),
}


def draw_butterflies(count: int, side: int = 128, seed: int = 0) -> list[tuple[str, np.ndarray]]:
    """Return `count` pairs of a species' name and a (side, side, 3) uint8 image, taking the species in turn."""
    rng = np.random.default_rng(seed)
    all_names = list(SPECIES)
    names = [all_names[number % len(all_names)] for number in range(count)]
    return [(name, _draw_butterfly(SPECIES[name], rng, side)) for name in names]


def _draw_butterfly(species: Species, rng: np.random.Generator, side: int) -> np.ndarray:
    """Return a (side, side, 3) uint8 image of one individual, slightly rotated, on a shaded and noisy card."""
    coordinates = np.linspace(-1, 1, _SUPERSAMPLING * side, dtype=np.float32)
    pose = np.complex64(np.exp(1j * rng.normal(0, 0.06)) * rng.uniform(1.0, 1.25))  # a rotation and a scale
    points = (coordinates - 1j * coordinates[:, None]) * pose
    # Folding the left half onto the right makes the butterfly symmetric.
    points = np.abs(points.real) * np.float32(rng.uniform(0.95, 1.15)) + 1j * points.imag

    forewing = _wing_coordinates(points, center=0.46 + 0.26j, angle=rng.normal(0.55, 0.07), radii=(0.52, 0.3))
    hindwing = _wing_coordinates(
        points, center=0.33 - 0.33j, angle=-rng.normal(0.8, 0.07), radii=(0.42, 0.29)
    )
    wing = np.where(np.abs(forewing) < 1, forewing, hindwing)
    radius = np.abs(wing)
    is_marked = _markings(species.pattern, points, wing, thickness=rng.uniform(0.85, 1.15))
    is_dot = (np.abs(radius - 0.86) < 0.045) & (np.cos(16 * np.angle(wing)) > 0.4) & (wing.real > 0)
    is_body = np.hypot(points.real / 0.055, (points.imag + 0.05) / 0.45) < 1
    is_rim = radius > 0.94

    tint = rng.uniform(0.88, 1.04, 3).astype(np.float32)
    colors = np.array([_BLACK, _WHITE, species.marking_color, species.wing_color], np.float32) * tint
    color_numbers = np.select([is_body | is_rim, is_dot, is_marked], [0, 1, 2], default=3)
    shading = 0.9 + 0.1 * wing.real.clip(-1, 1)
    butterfly = colors[color_numbers] * shading[..., None]

    # The card has a gray level, a vertical gradient and a slight tint.
    card = rng.uniform(205, 230) + rng.normal(0, 5) * coordinates[:, None, None] + rng.normal(0, 2, 3)
    is_butterfly = (radius < 1) | is_body
    large = np.where(is_butterfly[..., None], butterfly, card).clip(0, 255).astype(np.uint8)
    image = np.asarray(Image.fromarray(large).reduce(_SUPERSAMPLING))
    return (image + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8)


def _wing_coordinates(
    points: np.ndarray, center: complex, angle: float, radii: tuple[float, float]
) -> np.ndarray:
    """Return points in the frame of an elliptical wing: a unit disk whose real axis points away from the body."""
    aligned = (points - center) * np.complex64(np.exp(-1j * angle))
    long_radius, short_radius = radii
    return aligned.real / long_radius + 1j * aligned.imag / short_radius


def _markings(pattern: str, points: np.ndarray, wing: np.ndarray, thickness: float) -> np.ndarray:
    """Return the mask of a pattern, from each pixel's coordinates in the butterfly's frame and in its wing's."""
    along = wing.real
    across = wing.imag
    match pattern:
        case "band":
            return np.abs(along - 0.15 + 0.3 * across**2) < 0.24 * thickness
        case "eye":
            return np.abs(np.abs(wing - 0.3) - 0.33) < 0.16 * thickness
        case "edge":
            return np.abs(wing + 0.3) > 1.05 - 0.12 * thickness
        case "spots":
            return np.sin(7 * along + 1) * np.sin(5 * across + 1) > 0.6 - 0.2 * thickness
        case "veins":
            return np.cos(22 * np.angle(wing + 1.2)) > 0.8 - 0.2 * thickness
        case "stripes":
            return np.sin(24 * points.real + 3 * points.imag) > 0.6 - 0.2 * thickness
    raise ValueError(f"There is no pattern called {pattern!r}.")
