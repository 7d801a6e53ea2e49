"""Names for the columns of a vector. They hold only letters, digits, dots and underscores."""

import itertools
import re
from collections.abc import Sequence

import numpy as np


def histogram_names(channels: Sequence[str], n_layers: int, n_directions: int) -> list[str]:
    """Name the bins of an FHD's force histograms, such as `lightness_layer1_from2_90deg`.

    Every channel's shape histograms come first, then every channel's spatial histograms. Layers count from 1.
    """
    layers = range(1, n_layers + 1)
    shapes = [f"layer{layer}_shape" for layer in layers]
    relations = [f"layer{first}_from{second}" for first, second in itertools.combinations(layers, 2)]
    prefixes = [re.sub(r"\W+", "_", channel).strip("_") for channel in channels]
    directions = direction_names(n_directions)
    names = []
    for histograms in (shapes, relations):
        names += ["_".join(words) for words in itertools.product(prefixes, histograms, directions)]
    return names


def direction_names(n_directions: int) -> list[str]:
    """Name equally spaced directions, such as `22.5deg`."""
    return [f"{direction * 360 / n_directions:g}deg" for direction in range(n_directions)]


def color_names(bins: Sequence[int]) -> list[str]:
    """Name the bins of an L*a*b* histogram of the shape `bins`, such as `color_L2_a5_b5`."""
    return ["color_L{}_a{}_b{}".format(*indices) for indices in np.ndindex(*bins)]
