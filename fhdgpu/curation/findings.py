"""Running the checks of a review on a store, and turning their findings into tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..classification import Suspect, suspect_labels
from ..duplicates import Duplicate, duplicates_table, find_duplicates
from ..outputs import ResultTable
from ..search import Index
from ..store import Store, StoredImages
from .doubts import Doubt, doubtful_objects
from .structure import Structure, find_structure

#: The names of a review's tables, which are also in the names of their CSV files.
TABLE_NAMES = ("map", "clusters", "wrong-labels", "outliers", "duplicates", "doubtful-objects", "skipped")

# Where classes overlap, the classifier disputes many correct labels. So the top suspects are listed if their
# suggested label is the likelier one, and the rest only if it is far likelier.
_N_TOP_SUSPECTS = 30
_MIN_TOP_SUSPECT_SCORE = 0.5
_MIN_OTHER_SUSPECT_SCORE = 0.95
# Roughly the fraction of the work that is done after each step, for the progress bar.
_DONE_AFTER_STRUCTURE = 0.3
_DONE_AFTER_LABELS = 0.55


@dataclass(frozen=True)
class ReviewFindings:
    """All that a review found in a store."""

    store: Store
    index: Index
    invariance: str
    has_classes: bool
    #: Each row's class label or None. All are None if the labels form no classes.
    labels: list[Any]
    structure: Structure
    #: The rows whose labels are likely wrong, the most doubtful first.
    suspects: list[Suspect]
    #: The groups of copies, each starting with its likeliest original.
    duplicates: list[list[Duplicate]]
    doubts: list[Doubt]

    @cached_property
    def tables(self) -> dict[str, ResultTable]:
        """A table for each of `TABLE_NAMES`. Clusters are numbered from 1."""
        structure = self.structure
        paths = self.store.paths

        def image_table(rows: Any, **columns: type) -> ResultTable:
            """Return a table of rows that start with an id, which becomes the image's path and label."""
            described = [(paths[id], self.labels[id], *values) for id, *values in rows]
            return ResultTable({"path": Path, "label": str, **columns}, described)

        ids, isolation, nearest = structure.outliers
        outliers = zip(ids, isolation.tolist(), [paths[id] for id in nearest], strict=True)
        suspects = [(suspect.id, suspect.suggested, suspect.score) for suspect in self.suspects]
        return {
            "map": image_table(
                zip(structure.sample, *structure.points.T.tolist(), strict=True), x=float, y=float
            ),
            "clusters": image_table(enumerate((structure.clusters + 1).tolist()), cluster=int),
            "wrong-labels": image_table(suspects, suggested_label=str, score=float),
            "outliers": image_table(outliers, isolation=float, nearest=Path),
            "duplicates": duplicates_table(self.duplicates),
            "doubtful-objects": ResultTable({"path": Path, "reason": str}, self.doubts),
            "skipped": ResultTable({"path": Path, "cause": str}, self.store.skipped.items()),
        }


def examine_store(
    store: Store,
    labels: list[Any],
    invariance: str,
    progress: Callable[[float], None],
    *,
    device: str,
    n_jobs: int | None,
) -> ReviewFindings:
    """Run every check of a review. `progress` is called with the fraction of the work that is done."""
    stored_images = StoredImages(store)
    if all(stored_images.entry(path).file.problem for path in store.paths):
        raise ValueError(
            f"None of the images of {store.path} is in {store.root} now, and a review has to read them. "
            "If they have moved, run `extract` on their new folder."
        )

    def progress_between(start: float, end: float) -> Callable[[int, int], None]:
        """Return a callback that maps one step's progress to this range of the whole."""
        return lambda done, total: progress(start + (end - start) * done / max(total, 1))

    index = store.index(device=device, n_jobs=n_jobs)
    structure = find_structure(
        index, lambda fraction: progress(fraction * _DONE_AFTER_STRUCTURE), invariance=invariance
    )
    progress(_DONE_AFTER_STRUCTURE)

    # With one folder for all images, or one for each, folder names form no classes.
    given_labels = [label for label in labels if label is not None]
    has_classes = 1 < len(set(given_labels)) < len(given_labels)
    suspects = []
    if has_classes:
        report = progress_between(_DONE_AFTER_STRUCTURE, _DONE_AFTER_LABELS)
        ranked = suspect_labels(
            store, labels, invariance=invariance, progress=report, device=device, n_jobs=n_jobs
        )
        suspects = _worth_listing(ranked)

    report = progress_between(_DONE_AFTER_LABELS, 1)
    return ReviewFindings(
        store=store,
        index=index,
        invariance=invariance,
        has_classes=has_classes,
        labels=labels if has_classes else [None] * len(store),
        structure=structure,
        suspects=suspects,
        duplicates=find_duplicates(store, labels=labels, progress=report, n_jobs=n_jobs),
        doubts=doubtful_objects(store, n_jobs),
    )


def _worth_listing(suspects: list[Suspect]) -> list[Suspect]:
    """Return the suspects that a curator should look at, from a list with the most doubtful first."""
    top = [suspect for suspect in suspects[:_N_TOP_SUSPECTS] if suspect.score > _MIN_TOP_SUSPECT_SCORE]
    others = [suspect for suspect in suspects[_N_TOP_SUSPECTS:] if suspect.score >= _MIN_OTHER_SUSPECT_SCORE]
    return top + others
