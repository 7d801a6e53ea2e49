"""Spatial relations between objects: directions, containment, enclosure and distance, as degrees and as words."""

from .enlacement import enlacement, interlacement
from .pairs import pairwise_relations, relate
from .relation import Relation
from .table import relation_table

__all__ = ["Relation", "enlacement", "interlacement", "pairwise_relations", "relate", "relation_table"]
