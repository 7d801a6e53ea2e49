"""Running the checks of a review on a store, and turning their findings into tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
from .doubts import Doubt, doubtful_objects
from .structure import Outliers, Structure, find_structure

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
    invariance: str | None
    has_classes: bool
    #: Each row's class label or None. All are None if the labels form no classes.
    labels: list[Any]
    structure: Structure
    #: The rows whose labels are likely wrong, the most doubtful first. Each is followed by its copies.
    suspects: list[list[Suspect]]
    #: The groups of copies, each starting with its likeliest original.
    duplicates: list[list[Duplicate]]
    doubts: list[Doubt]
    #: The files without a row, each with the cause.
    skipped: dict[str, str]
    dismissals: Dismissals

    @cached_property
    def label_of(self) -> dict[str, Any]:
        """Each row's label by its path."""
        return dict(zip(self.store.paths, self.labels, strict=True))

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
        suspects = [suspect for copies in self.suspects for suspect in copies]
        return {
            "map": image_table(
                zip(structure.sample, *structure.points.T.tolist(), strict=True), x=float, y=float
            ),
            "clusters": image_table(enumerate((structure.clusters + 1).tolist()), cluster=int),
            "wrong-labels": image_table(suspects, suggested_label=str, score=float),
            "outliers": image_table(outliers, isolation=float, nearest=Path),
            "duplicates": duplicates_table(self.duplicates),
            "doubtful-objects": ResultTable({"path": Path, "reason": str}, self.doubts),
            "skipped": ResultTable({"path": Path, "cause": str}, self.skipped.items()),
        }


def examine_store(
    store: Store,
    labels: list[Any],
    invariance: str | None,
    progress: Callable[[float], None],
    *,
    device: str,
    n_jobs: int | None,
) -> ReviewFindings:
    """Run every check of a review. `progress` is called with the fraction of the work that is done."""
    dismissals = Dismissals(store)
    stored_images = StoredImages(store)
    has_files = not all(stored_images.entry(path).file.problem for path in store.paths)
    if not (has_files or store.is_imported):
        raise ValueError(
            f"None of the images of {store.path} is in {store.root} now, and a review has to read them. "
            "If they have moved, run `extract` on their new folder."
        )

    def progress_between(start: float, end: float) -> Callable[[int, int], None]:
        """Return a callback that maps one step's progress to this range of the whole."""
        return lambda done, total: progress(start + (end - start) * done / max(total, 1))

    index = store.index(device=device, n_jobs=n_jobs)
    structure = find_structure(
        index,
        lambda fraction: progress(fraction * _DONE_AFTER_STRUCTURE),
        **index.comparison(invariance=invariance),
    )
    progress(_DONE_AFTER_STRUCTURE)

    # With one folder for all images, or one for each, folder names form no classes.
    given_labels = [label for label in labels if label is not None]
    has_classes = 1 < len(set(given_labels)) < len(given_labels)
    suspects = []
    if has_classes:
        report = progress_between(_DONE_AFTER_STRUCTURE, _DONE_AFTER_LABELS)
        ranked = suspect_labels(
            store, labels, invariance=invariance or "none", progress=report, device=device, n_jobs=n_jobs
        )
        suspects = _worth_listing(ranked)

    report = progress_between(_DONE_AFTER_LABELS, 1)
    duplicates = find_duplicates(store, labels=labels, progress=report, n_jobs=n_jobs) if has_files else []
    findings = ReviewFindings(
        store=store,
        index=index,
        invariance=invariance,
        has_classes=has_classes,
        labels=labels if has_classes else [None] * len(store),
        structure=structure,
        suspects=_with_copies(suspects, duplicates, store.paths, labels),
        duplicates=duplicates,
        doubts=doubtful_objects(store, n_jobs),
        skipped=store.skipped,
        dismissals=dismissals,
    )
    return _without_dismissed(findings)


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


def _without_dismissed(findings: ReviewFindings) -> ReviewFindings:
    """Return the findings that the curator has not settled after an earlier review."""
    paths = findings.store.paths

    def is_open(finding: str, *files: str) -> bool:
        return not findings.dismissals.has(finding, ((path, findings.label_of.get(path)) for path in files))

    outliers = findings.structure.outliers
    open_rows = [row for row, id in enumerate(outliers.ids) if is_open("outliers", paths[id])]
    return replace(
        findings,
        structure=replace(findings.structure, outliers=Outliers(*(column[open_rows] for column in outliers))),
        suspects=[
            copies
            for copies in findings.suspects
            if is_open("wrong-labels", *(paths[copy.id] for copy in copies))
        ],
        duplicates=[
            group
            for group in findings.duplicates
            if is_open(group_finding(group, findings.label_of), *(file.path for file in group))
        ],
        doubts=[doubt for doubt in findings.doubts if is_open("doubtful-objects", doubt.path)],
        skipped={
            path: cause
            for path, cause in findings.skipped.items()
            if is_open("doubtful-objects" if cause.startswith(NO_OBJECT) else "skipped", path)
        },
    )


def _worth_listing(suspects: list[Suspect]) -> list[Suspect]:
    """Return the suspects that a curator should look at, from a list with the most doubtful first."""
    top = [suspect for suspect in suspects[:_N_TOP_SUSPECTS] if suspect.score > _MIN_TOP_SUSPECT_SCORE]
    others = [suspect for suspect in suspects[_N_TOP_SUSPECTS:] if suspect.score >= _MIN_OTHER_SUSPECT_SCORE]
    return top + others
