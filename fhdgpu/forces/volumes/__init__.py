"""This package computes force histograms and directional relations in three dimensions."""

from .directions import sphere_directions
from .histograms import pairwise_volume_force_histograms, volume_force_histogram
from .relations import VolumeRelation, pairwise_volume_relations, relate_volumes

__all__ = [
    "VolumeRelation",
    "pairwise_volume_force_histograms",
    "pairwise_volume_relations",
    "relate_volumes",
    "sphere_directions",
    "volume_force_histogram",
]
