"""Force laws, digital lines, force histograms and the regions that they are measured on."""

from .directional import relation_loss, relation_map
from .histograms import force_histogram, histograms_of_masks, pairwise_force_histograms
from .laws import Forces, forces_of
from .layered import layer_histograms, layer_pairs
from .lines import lines_of
from .pairs import HistogramSettings
from .soft.rays import spacing_of
from .volumes import pairwise_volume_force_histograms, sphere_directions, volume_force_histogram
