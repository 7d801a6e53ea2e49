"""Force histograms and measures of pairs of objects, in three dimensions."""

from .directions import sphere_directions
from .histograms import pairwise_volume_force_histograms, volume_force_histogram
from .regions import VolumeRegions
