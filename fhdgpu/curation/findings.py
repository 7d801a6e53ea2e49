"""Running the checks of a review on a store, and turning their findings into tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..classification import Suspect, suspect_labels
from ..duplicates import Duplicate, duplicates_table, find_duplicates
from ..images import NO_OBJECT
from ..outputs import ResultTable
from ..search import Index
from ..store import Store, StoredImages
from .dismissals import Dismissals
from .doubts import doubtful_objects
from .structure import Outlier, Structure, find_structure

#: The names of a review's tables, which are also in the names of their CSV files.
TABLE_NAMES = ("map", "clusters", "wrong-labels", "outliers", "duplicates", "doubtful-objects", "skipped")

# Where classes overlap, the classifier disputes many correct labels. So the top suspects are listed if their
# suggested label is the likelier one, and the rest only if it is far likelier.
_N_TOP_SUSPECTS = 30
_MIN_TOP_SUSPECT_SCORE = 0.5
_MIN_OTHER_SUSPECT_SCORE = 0.95
# The progress bar has equal parts for the structure, the labels, the duplicates and the page.
_N_STAGES = 4
_STEPS_PER_STAGE = 25


@dataclass(frozen=True)
class ReviewFindings:
    """All that a review found in a store, without what the curator has settled after an earlier one."""

    store: Store
    index: Index
    invariance: str | None
    has_classes: bool
    #: False for an imported store without its images, in which no duplicates can be looked for.
    has_files: bool
    #: Each row's class label or None. All are None if the labels form no classes.
    labels: list[Any]
    #: The same labels by their rows' paths.
    label_of: dict[str, Any]
    structure: Structure
    outliers: list[Outlier]
    #: The rows whose labels are likely wrong, the most doubtful first. Each is followed by its copies.
    suspects: list[list[Suspect]]
    #: The groups of copies, each starting with its likeliest original.
    duplicates: list[list[Duplicate]]
    #: The files whose objects are doubtful, each with the reason.
    doubts: dict[str, str]
    #: The files without a row, each with the cause.
    skipped: dict[str, str]
    dismissals: Dismissals

    @cached_property
    def tables(self) -> dict[str, ResultTable]:
        """A table for each of `TABLE_NAMES`. Clusters are numbered from 1."""
        structure = self.structure
        paths = self.store.paths

        def image_table(rows: Any, **columns: type) -> ResultTable:
            """Return a table of rows that start with an id, which becomes the image's path and label."""
            described = [(paths[id], self.labels[id], *values) for id, *values in rows]
            return ResultTable({"path": Path, "label": str, **columns}, described)

        points = zip(structure.sample, *structure.points.T.tolist(), strict=True)
        outliers = [(id, isolation, paths[nearest]) for id, isolation, nearest in self.outliers]
        suspects = [suspect for copies in self.suspects for suspect in copies]
        return {
            "map": image_table(points, x=float, y=float),
            "clusters": image_table(enumerate((structure.clusters + 1).tolist()), cluster=int),
            "wrong-labels": image_table(suspects, suggested_label=str, score=float),
            "outliers": image_table(outliers, isolation=float, nearest=Path),
            "duplicates": duplicates_table(self.duplicates),
            "doubtful-objects": ResultTable({"path": Path, "reason": str}, self.doubts.items()),
            "skipped": ResultTable({"path": Path, "cause": str}, self.skipped.items()),
        }


def examine_store(
    store: Store,
    labels: list[Any],
    invariance: str | None,
    progress: Callable[[int, int], None] | None,
    *,
    device: str,
    n_jobs: int | None,
) -> ReviewFindings:
    """Run every check of a review. `progress` is called with the steps done and their total."""
    paths = store.paths
    dismissals = Dismissals(store)
    stored_images = StoredImages(store)
    has_files = not all(stored_images.entry(path).file.problem for path in paths)
    if not (has_files or store.is_imported):
        raise ValueError(
            f"None of the images of {store.path} is in {store.root} now, and a review has to read them. "
            "If they have moved, run `extract` on their new folder."
        )

    def stage(number: int) -> Callable[[int, int], None]:
        """Return a callback that reports one stage's progress as a part of the whole."""
        report = progress or (lambda done, total: None)
        return lambda done, total: report(
            round(_STEPS_PER_STAGE * (number + done / max(total, 1))), _STEPS_PER_STAGE * _N_STAGES
        )

    index = store.index(device=device, n_jobs=n_jobs)
    structure = find_structure(index, stage(0), **index.comparison(invariance=invariance))

    # With one folder for all images, or one for each, folder names form no classes.
    given_labels = [label for label in labels if label is not None]
    has_classes = 1 < len(set(given_labels)) < len(given_labels)
    suspects = []
    if has_classes:
        suspects = suspect_labels(
            store, labels, invariance=invariance or "none", progress=stage(1), device=device, n_jobs=n_jobs
        )
    groups = find_duplicates(store, labels=labels, progress=stage(2), n_jobs=n_jobs) if has_files else []
    class_labels = labels if has_classes else [None] * len(store)
    label_of = dict(zip(paths, class_labels, strict=True))

    def is_open(finding: str, *files: str) -> bool:
        return not dismissals.has(finding, ((path, label_of.get(path)) for path in files))

    return ReviewFindings(
        store=store,
        index=index,
        invariance=invariance,
        has_classes=has_classes,
        has_files=has_files,
        labels=class_labels,
        label_of=label_of,
        structure=structure,
        outliers=[outlier for outlier in structure.outliers if is_open("outliers", paths[outlier.id])],
        suspects=[
            copies
            for copies in _with_copies(_worth_listing(suspects), groups, paths, labels)
            if is_open("wrong-labels", *(paths[copy.id] for copy in copies))
        ],
        duplicates=[
            group
            for group in groups
            if is_open(group_finding(group, label_of), *(file.path for file in group))
        ],
        doubts={
            path: why for path, why in doubtful_objects(store).items() if is_open("doubtful-objects", path)
        },
        skipped={
            path: cause
            for path, cause in store.skipped.items()
            if is_open("doubtful-objects" if cause.startswith(NO_OBJECT) else "skipped", path)
        },
        dismissals=dismissals,
    )


def group_finding(group: list[Duplicate], label_of: dict[str, Any]) -> str:
    """Return the kind of finding that a group of duplicates is: "two-classes" if its labels differ."""
    return "two-classes" if len({label_of[file.path] for file in group} - {None}) > 1 else "duplicates"


def _with_copies(
    suspects: list[Suspect], duplicates: list[list[Duplicate]], paths: list[str], labels: list[Any]
) -> list[list[Suspect]]:
    """Return each suspect with its copies, so that a correction reaches the one that is kept.

    An image with a copy in another class is no suspect: that copy misleads the classifier, and is the finding.
    """
    id_of = {path: id for id, path in enumerate(paths)}
    group_of = {id_of[file.path]: group for group in duplicates for file in group}
    joined = []
    seen = set()
    for suspect in suspects:
        group = group_of.get(suspect.id, [])
        ids = list(dict.fromkeys([suspect.id, *(id_of[file.path] for file in group)]))
        if suspect.id not in seen and len({labels[id] for id in ids} - {None}) == 1:
            joined.append([suspect._replace(id=id) for id in ids])
        seen.update(ids)
    return joined


def _worth_listing(suspects: list[Suspect]) -> list[Suspect]:
    """Return the suspects that a curator should look at, from a list with the most doubtful first."""
    top = [suspect for suspect in suspects[:_N_TOP_SUSPECTS] if suspect.score > _MIN_TOP_SUSPECT_SCORE]
    others = [suspect for suspect in suspects[_N_TOP_SUSPECTS:] if suspect.score >= _MIN_OTHER_SUSPECT_SCORE]
    return top + others
