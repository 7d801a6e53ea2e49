"""Giving each image its class label: from its folder, a pattern in its path, a table, or a Python collection."""

from .patterns import pattern_labels, search_paths
from .sources import image_labels, labels_of, store_labels

__all__ = ["image_labels", "labels_of", "pattern_labels", "search_paths", "store_labels"]
