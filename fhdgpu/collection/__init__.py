"""Whole collections of files: listing, extracting and querying, on one machine or a Dask cluster."""

from .cluster import ALL_GPUS, ClusterIndex, connected
from .describing import cause_of, walk
from .entries import Entry, Inputs
from .extraction import extract
from .queries import describe_queries
from .stored import StoredPictures

__all__ = [
    "ALL_GPUS",
    "ClusterIndex",
    "Entry",
    "Inputs",
    "StoredPictures",
    "cause_of",
    "connected",
    "describe_queries",
    "extract",
    "walk",
]
