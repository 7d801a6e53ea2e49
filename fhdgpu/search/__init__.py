"""Nearest-neighbor search among vectors.

`index` checks a search and plans it, `batches` divides its queries, and `scan` carries it out on the rows in `blocks`.
Exact search prunes by the lower bound in `projection`, whose `points` a store keeps. `shortlist` is approximate search,
and `reranking` reorders the result.
"""

from .blocks import Block
from .index import Index, Neighbors
from .reranking import find_reranked, rerank_depth
