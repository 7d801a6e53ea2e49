"""Whole collections of files: listing, extracting and querying, on one machine or a Dask cluster."""

from .cluster import connected
from .cluster_index import ClusterIndex
from .entries import Entry, Inputs, images_of
from .extraction import extract
from .queries import describe_queries
from .stored import StoredPictures

__all__ = [
    "ClusterIndex",
    "Entry",
    "Inputs",
    "StoredPictures",
    "connected",
    "describe_queries",
    "extract",
    "images_of",
]
