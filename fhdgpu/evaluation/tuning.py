"""Tuning a store's search on some of its labelled rows, and measuring the gain on others."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ..classification.search_tuning import learn_comparison
from ..classification.tuning import shuffled_ranks, tuning_sample
from ..parameters import check_range
from ..store import Store, Tuning, as_store
from ..store.tuning import row_hashes, rows_among, write_tuning
from .splits import Split, split_rows

#: The invariances that are tried, from the fewest poses to the most.
_INVARIANCES = ("none", "mirror", "rotation", "both")
#: Tuning holds a table of all pairs of rows for each histogram.
_MOST_ROWS = 5000
#: With fewer rows to learn from or to hold out, a gain could as well be chance.
_FEWEST_ROWS = 10
#: Progress has this many steps for learning, and as many for the test.
_STEPS = 100


def tune(
    store: Store | str | os.PathLike,
    labels: Any = None,
    *,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    label_pattern: str | None = None,
    group_pattern: str | None = None,
    train_pattern: str | None = None,
    invariance: str | None = None,
    max_rows: int = 1000,
    dry_run: bool = False,
    progress: Callable[[int, int], None] | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Tuning:
    """Learn from a store's class labels which weights and invariance search it best, and keep them with the store.

    They are learned from at most half of the labelled rows, and tested on others. If they gain there, they become
    the defaults of the store's index, of `review` and of the short vectors of `export`, until `Store.remove_tuning`.
    Otherwise the store is left untuned.

    Parameters
    ----------
    store : Store or path
        The images, as `extract` stored them.
    labels, file_column, label_column, label_pattern : optional
        The class labels, as in `evaluate`. By default they are the names of the images' folders.
    group_pattern : str, optional
        As in `evaluate`. Whole groups are then held out, and an image's own group is never among its neighbors.
    train_pattern : str, optional
        A regular expression. The images whose paths match are learned from, and the rest are held out.
    invariance : {"none", "mirror", "rotation", "both"}, optional
        Learn only the weights, for this invariance.
    max_rows : int
        The most rows to learn from, and to test on, up to 5,000. Time and memory grow with its square.
    dry_run : bool
        Whether to leave the store as it is.
    progress : callable, optional
        Called with the steps done and their total.
    device : str
        Where to compute distances: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    Tuning
        What was learned, and its `gain`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image, ImageOps
    >>> import fhdgpu
    >>> for label, color in {"light": (230, 60, 60), "dark": (190, 60, 60)}.items():
    ...     Path("tiles", label).mkdir(parents=True)
    ...     for width in range(8, 56, 4):
    ...         ImageOps.expand(Image.new("RGB", (width, 20), color), 8).save(f"tiles/{label}/{width}.png")
    >>> store = fhdgpu.extract("tiles", "tiles.fhd")
    >>> tuning = fhdgpu.tune(store)
    >>> tuning.gain > 0, store.tuning == tuning
    (True, True)
    """
    check_range("max_rows", max_rows, _FEWEST_ROWS, _MOST_ROWS, whole=True)
    if invariance not in (None, *_INVARIANCES):
        raise ValueError(
            f"invariance must be one of {', '.join(_INVARIANCES)} for tuning, not {invariance!r}."
        )
    store = as_store(store)
    if len(store.metric.subparts) < 2:
        raise ValueError(f"The vectors of {store.path} have a single part, so there are no weights to tune.")
    split = split_rows(
        store,
        group_pattern,
        train_pattern,
        labels=labels,
        label_pattern=label_pattern,
        file_column=file_column,
        label_column=label_column,
    )
    index = split.index_of(store, device, n_jobs)

    is_learnable = _half_of_the_groups(split) if train_pattern is None else split.groups == 1
    seen = np.flatnonzero(is_learnable)[tuning_sample(split.truth[is_learnable], max_rows)]
    seen_ids = np.flatnonzero(split.is_used)[seen].tolist()
    hashes = [one for id in seen_ids for one in row_hashes(store.paths[id], store.vector(id))]
    # Copies of the rows that are learned from are not held out.
    held_out = np.flatnonzero(~is_learnable & ~rows_among(store, hashes)[split.is_used])
    held_out = np.sort(np.random.default_rng(0).permutation(held_out)[:max_rows])
    if min(len(seen), len(held_out)) < _FEWEST_ROWS:
        raise ValueError(
            f"There are too few labelled images for tuning: {len(seen)} to learn from and {len(held_out)} to hold "
            f"out, where each must be {_FEWEST_ROWS} or more."
        )

    def report(fraction: float) -> None:
        if progress is not None:
            progress(round(fraction * _STEPS), 2 * _STEPS)

    def recognition_rate(**options: Any) -> float:
        nearest = index.all_neighbors(1, groups=split.groups, ids=held_out, **options).ids[:, 0]
        return float(np.mean(split.truth[nearest] == split.truth[held_out]))

    invariances = _INVARIANCES if store.metric.layout.n_histograms else ("none",)
    groups = split.groups[seen] if train_pattern is None else seen
    weights, invariance = learn_comparison(
        index, seen, split.truth[seen], groups, [invariance] if invariance else invariances, report
    )
    untuned_rate = recognition_rate(weights={}, invariance="none")
    tuned_rate = recognition_rate(weights=weights, invariance=invariance)
    tuning = Tuning(weights, invariance, len(seen), len(held_out), untuned_rate, tuned_rate, hashes)
    if not dry_run:
        if tuning.gain > 0:
            write_tuning(store.path, tuning)
        else:
            store.remove_tuning()
    report(2)
    return tuning


def _half_of_the_groups(split: Split) -> np.ndarray:
    """Return whether each row is in a random half of its class's groups.

    Groups are dealt out in pairs, since a class teaches nothing without two.
    """
    classes = split.truth[np.unique(split.groups, return_index=True)[1]]  # that of each group's first row
    pairs = shuffled_ranks(classes, np.random.default_rng(0)) // 2
    return ((pairs + classes) % 2 == 0)[split.groups]
