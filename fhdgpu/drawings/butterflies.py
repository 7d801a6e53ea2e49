"""Drawn butterflies: a labelled set for the demo and the benchmarks, which needs no download."""

from typing import Any

import numpy as np
from PIL import Image

_ORANGE, _BLUE, _YELLOW, _RED = (232, 126, 32), (52, 120, 214), (240, 206, 70), (196, 44, 40)
_BLACK, _WHITE = (34, 28, 30), (246, 242, 230)

#: Each species' ground color, marking color and pattern. They share colors, so that layout has to tell them apart.
SPECIES = {
    "blue-banded": (_BLUE, _BLACK, "band"),
    "blue-eyed": (_BLUE, _BLACK, "eye"),
    "orange-edged": (_ORANGE, _BLACK, "edge"),
    "orange-spotted": (_ORANGE, _BLACK, "spots"),
    "orange-veined": (_ORANGE, _BLACK, "veins"),
    "red-banded": (_BLACK, _RED, "band"),
    "yellow-edged": (_YELLOW, _BLACK, "edge"),
    "yellow-striped": (_YELLOW, _BLACK, "stripes"),
}


def draw_butterfly(species: str, rng: np.random.Generator, side: int = 128) -> np.ndarray:
    """(side, side, 3) uint8: one individual, a little turned, on a shaded and noisy card."""
    ground, marking, pattern = SPECIES[species]
    grid = np.linspace(-1, 1, 2 * side, dtype=np.float32)
    plane: Any = (grid - 1j * grid[:, None]) * np.complex64(
        np.exp(1j * rng.normal(0, 0.06)) * rng.uniform(1.0, 1.25)
    )
    place = np.abs(plane.real) * np.float32(rng.uniform(0.95, 1.15)) + 1j * plane.imag
    # Each wing in its own frame: a unit disk, with the real axis pointing away from the body.
    fore = (place - (0.46 + 0.26j)) * np.complex64(np.exp(-1j * rng.normal(0.55, 0.07)))
    hind = (place - (0.33 - 0.33j)) * np.complex64(np.exp(1j * rng.normal(0.8, 0.07)))
    fore, hind = fore.real / 0.52 + 1j * fore.imag / 0.3, hind.real / 0.42 + 1j * hind.imag / 0.29
    wing = np.where(np.abs(fore) < 1, fore, hind)
    along, across, out, width = wing.real, wing.imag, np.abs(wing), rng.uniform(0.85, 1.15)
    marked = {
        "band": lambda: np.abs(along - 0.15 + 0.3 * across**2) < 0.24 * width,
        "eye": lambda: np.abs(np.abs(wing - 0.3) - 0.33) < 0.16 * width,
        "edge": lambda: np.abs(wing + 0.3) > 1.05 - 0.12 * width,
        "spots": lambda: np.sin(7 * along + 1) * np.sin(5 * across + 1) > 0.6 - 0.2 * width,
        "veins": lambda: np.cos(22 * np.angle(wing + 1.2)) > 0.8 - 0.2 * width,
        "stripes": lambda: np.sin(24 * place.real + 3 * place.imag) > 0.6 - 0.2 * width,
    }[pattern]()
    dots = (np.abs(out - 0.86) < 0.045) & (np.cos(16 * np.angle(wing)) > 0.4) & (along > 0)
    body = np.hypot(place.real / 0.055, (place.imag + 0.05) / 0.45) < 1
    colors = np.array([ground, marking, _WHITE, _BLACK], np.float32) * rng.uniform(0.88, 1.04, 3).astype(
        np.float32
    )
    insect = (
        colors[np.select([body | (out > 0.94), dots, marked], [3, 2, 1])]
        * (0.9 + 0.1 * along.clip(-1, 1))[..., None]
    )
    card = rng.uniform(205, 230) + rng.normal(0, 5) * grid[:, None, None] + rng.normal(0, 2, 3)
    picture = Image.fromarray(
        np.where(((out < 1) | body)[..., None], insect, card).clip(0, 255).astype(np.uint8)
    ).reduce(2)
    return (np.asarray(picture) + rng.normal(0, 2, (side, side, 3))).clip(0, 255).astype(np.uint8)


def draw_butterflies(count: int, side: int = 128, seed: int = 0) -> list[tuple[str, np.ndarray]]:
    """The species in turn, each with a picture."""
    rng, names = np.random.default_rng(seed), list(SPECIES)
    return [(name := names[i % len(names)], draw_butterfly(name, rng, side)) for i in range(count)]
