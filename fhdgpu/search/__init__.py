"""Nearest-neighbor search."""

from .blocks import Block, summarized
from .index import Index, Neighbors
from .reranking import find_reranked, rerank_depth
from .summaries import VERSION as SUMMARY_VERSION
from .summaries import summarize

__all__ = [
    "SUMMARY_VERSION",
    "Block",
    "Index",
    "Neighbors",
    "find_reranked",
    "rerank_depth",
    "summarize",
    "summarized",
]
