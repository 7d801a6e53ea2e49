"""Giving each image its class label: from its folder, a pattern in its path, a table, or a Python collection."""

from .folders import SPLIT_FOLDER
from .patterns import pattern_labels, search_paths
from .sources import image_labels, labels_of, store_labels
from .values import number_classes
