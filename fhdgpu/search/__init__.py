"""Nearest-neighbor search among non-negative vectors.

`index` checks a search and plans it, `plan` divides it among threads, and `scan` carries it out on the rows in
`blocks`. Exact search prunes by the lower bounds in `summaries` and `codes`. `shortlist` is approximate search, and
`reranking` reorders the result.
"""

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
