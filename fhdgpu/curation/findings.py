"""What a review finds in a store, and those findings as tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..classification import Suspect, suspect_labels
from ..duplicates import Duplicate, duplicates_table, find_duplicates
from ..outputs import ColumnType, ResultTable
from ..search import Index
from ..store import Store, StoredImages
from .doubts import doubtful_objects
from .structure import Structure, find_structure

#: The lists of a review, by the names of their tables and CSV files.
LISTS = ("map", "clusters", "wrong-labels", "outliers", "duplicates", "doubtful-objects", "skipped")

# Where classes overlap, the classifier disputes many right labels. Past the first few, only clear cases are listed.
_ALWAYS_LISTED = 30
_CLEAR_SCORE = 0.95
# The share of the work that is done after each step, roughly.
_AFTER_STRUCTURE = 0.3
_AFTER_LABELS = 0.55


@dataclass(frozen=True)
class ReviewFindings:
    store: Store
    index: Index
    invariance: str
    #: Each row's label or None; or None if the store has no labels that tell images apart.
    labels: list[Any] | None
    structure: Structure
    suspects: list[Suspect]
    duplicates: list[list[Duplicate]]
    doubts: list[tuple[str, str]]

    def label_of(self, id: int) -> Any:
        return None if self.labels is None else self.labels[id]

    def tables(self) -> dict[str, ResultTable]:
        """Return a table for each of `LISTS`. Clusters are numbered from 1."""
        structure = self.structure
        paths = self.store.paths
        image = {"path": ColumnType.PATH, "label": ColumnType.TEXT}

        def named(id: int) -> tuple[str, Any]:
            return paths[id], self.label_of(id)

        places = zip(structure.sample, structure.points.tolist(), strict=True)
        outliers = zip(structure.outliers, structure.isolation.tolist(), structure.nearest, strict=True)
        return {
            "map": ResultTable(
                image | {"x": ColumnType.NUMBER, "y": ColumnType.NUMBER},
                [(*named(id), x, y) for id, (x, y) in places],
            ),
            "clusters": ResultTable(
                image | {"cluster": ColumnType.INTEGER},
                [(*named(id), cluster + 1) for id, cluster in enumerate(structure.clusters.tolist())],
            ),
            "wrong-labels": ResultTable(
                image | {"suggested_label": ColumnType.TEXT, "score": ColumnType.NUMBER},
                [(*named(one.id), one.suggested, one.score) for one in self.suspects],
            ),
            "outliers": ResultTable(
                image | {"isolation": ColumnType.NUMBER, "nearest": ColumnType.PATH},
                [(*named(id), isolation, paths[nearest]) for id, isolation, nearest in outliers],
            ),
            "duplicates": duplicates_table(self.duplicates),
            "doubtful-objects": ResultTable(
                {"path": ColumnType.PATH, "reason": ColumnType.TEXT}, self.doubts
            ),
            "skipped": ResultTable(
                {"path": ColumnType.PATH, "cause": ColumnType.TEXT}, list(self.store.skipped.items())
            ),
        }


def examine(
    store: Store, labels: list[Any], invariance: str, progress: Callable[[float], None], **run: Any
) -> ReviewFindings:
    """Make all the findings. `progress` gets the share that is done, and `run` is `device` and `n_jobs`."""
    pictures = StoredImages(store)
    if all(pictures.entry(path).file.problem for path in store.paths):
        raise ValueError(
            f"None of the images of {store.path} is in {store.root} now, and a review has to read them. "
            "If they have moved, run `extract` on their new folder."
        )
    index = store.index(**run)
    structure = find_structure(index, lambda share: progress(share * _AFTER_STRUCTURE), invariance=invariance)
    progress(_AFTER_STRUCTURE)
    # With one folder for all images, or one for each, folder names are no labels.
    known = [label for label in labels if label is not None]
    has_classes = 1 < len(set(known)) < len(known)

    def between(start: float, end: float) -> Callable[[int, int], None]:
        return lambda done, total: progress(start + (end - start) * done / max(total, 1))

    suspects = []
    if has_classes:
        step = between(_AFTER_STRUCTURE, _AFTER_LABELS)
        suspects = suspect_labels(store, labels, invariance=invariance, progress=step, **run)
        clear = [one for one in suspects[_ALWAYS_LISTED:] if one.score >= _CLEAR_SCORE]
        suspects = [one for one in suspects[:_ALWAYS_LISTED] if one.score > 0.5] + clear
    duplicates = find_duplicates(store, progress=between(_AFTER_LABELS, 1), **run)
    doubts = doubtful_objects(store, run["n_jobs"])
    return ReviewFindings(
        store, index, invariance, labels if has_classes else None, structure, suspects, duplicates, doubts
    )
