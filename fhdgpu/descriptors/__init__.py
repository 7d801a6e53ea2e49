"""Descriptors: from images to vectors."""

from .color_histogram import ColorHistogram
from .compass import Compass
from .dense_sift import DenseSIFT
from .descriptor import Descriptor, describe_objects, loader_for
from .estimator import Estimator
from .fhd import FHD, FITTING_IMAGES
from .gfd import GFD
from .network import CompositeNetwork, Network
from .normalization import NORMALIZATIONS
from .settings import METHODS, from_settings, to_settings
