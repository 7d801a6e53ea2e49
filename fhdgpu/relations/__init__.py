"""Spatial relations: direction, containment, enclosure and distance, as degrees and as words.

A relation says where one object, the *argument*, lies relative to another, the *referent*. `measures` computes the
numbers, with directional `degrees` from force histograms, and `words` turns them into phrases. `pairs` returns them as
a `Relation`. `table` returns them as an Arrow table, for `scenes` that the `readers` make.
"""

from .claims import check_claims
from .enlacement import enlacement, interlacement
from .pairs import pairwise_relations, relate
from .relation import Relation
from .table import relation_table
from .volumes import VolumeRelation, pairwise_volume_relations, relate_volumes
