"""Whole collections of files: extracting and querying, on one machine or a Dask cluster."""

from ..inputs import Entry, Inputs, images_of
from ..store import StoredPictures
from .cluster import connected
from .cluster_index import ClusterIndex
from .extraction import extract
from .queries import Queries, describe_queries

__all__ = [
    "ClusterIndex",
    "Entry",
    "Inputs",
    "Queries",
    "StoredPictures",
    "connected",
    "describe_queries",
    "extract",
    "images_of",
]
