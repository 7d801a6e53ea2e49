"""This package computes force histograms and directional relations in three dimensions."""

from .directions import sphere_directions
from .histograms import pairwise_volume_force_histograms, volume_force_histogram
from .relations import VolumeRelation, pairwise_volume_relations, relate_volumes
