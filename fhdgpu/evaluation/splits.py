"""Dividing a store's labelled rows into groups, and choosing the queries among them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..labels import pattern_labels, search_paths, store_labels
from ..search import Index
from ..store import Store
from .scores import number_as_text


class Split(NamedTuple):
    """The rows of a store that have a label and a group, numbered from 0. None is compared with its own group."""

    is_used: np.ndarray  # for each of the store's rows
    classes: list[str]
    truth: np.ndarray  # each row's position in `classes`
    groups: np.ndarray  # each row's group, numbered from 0
    queries: np.ndarray  # the rows that are tested

    def index_of(self, store: Store, device: str, n_jobs: int | None) -> Index:
        """Return an index of these rows."""
        index = store.index(device=device, n_jobs=n_jobs)
        return index if self.is_used.all() else index.subset(self.is_used)


def split_rows(store: Store, group_pattern: str | None, train_pattern: str | None, **labelling: Any) -> Split:
    """Return the split that the arguments of `evaluate` describe. `labelling` holds those that give the labels."""
    if group_pattern is not None and train_pattern is not None:
        raise ValueError("Give `group_pattern` or `train_pattern`, not both.")
    # Every protocol is a grouping of the rows. A train-test split has the groups False and True.
    row_groups: Sequence[Any] = range(len(store))
    split_matches = []
    if train_pattern is not None:
        split_matches = search_paths(store.paths, train_pattern, "train_pattern")
        row_groups = [match is not None for match in split_matches]
    elif group_pattern is not None:
        split_matches = search_paths(store.paths, group_pattern, "group_pattern")
        row_groups = pattern_labels(store.paths, group_pattern, "group_pattern")
    row_labels = store_labels(store, split_matches=split_matches, **labelling)
    is_used = np.array(
        [label is not None and group is not None for label, group in zip(row_labels, row_groups, strict=True)]
    )
    used_ids = np.flatnonzero(is_used).tolist()
    classes, truth = number_as_text([row_labels[id] for id in used_ids])
    group_names, groups = np.unique([row_groups[id] for id in used_ids], return_inverse=True)
    if len(group_names) < 2:
        raise ValueError("Nothing is left to compare with: the pattern puts all labelled images on one side.")
    queries = np.arange(len(groups)) if train_pattern is None else np.flatnonzero(groups == 0)
    return Split(is_used, classes, truth, groups, queries)
