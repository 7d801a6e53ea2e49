"""Whole collections of files: extracting and querying, on one machine or a Dask cluster."""

from .cluster import connected
from .cluster_index import ClusterIndex
from .extraction import extract
from .importing import import_vectors
from .queries import DescribedQueries, describe_queries, mention_outdated_rows
