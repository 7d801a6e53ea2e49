"""Union-find (disjoint sets) in an array of parents.

A set's root is its lowest member, so the result does not depend on the order in which sets are joined.
"""

import numpy as np

from .jit import inline


@inline
def find(parents: np.ndarray, member: int) -> int:
    """Return the root of a member's set, and halve the path to it in `parents`."""
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@inline
def join(parents: np.ndarray, a: int, b: int) -> None:
    """Merge the sets of the members `a` and `b`."""
    root_a = find(parents, a)
    root_b = find(parents, b)
    parents[max(root_a, root_b)] = min(root_a, root_b)
