"""`fhdgpu classify`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options
from .progress import progress_bar
from .terminal import end_with_skips, fail_with_skip, print_message, quantity, write_csv

if TYPE_CHECKING:
    from ..classification import Predictions

_UNKNOWN = "unknown"
_COLUMNS = (
    "path",
    "label",
    "confidence",
    "runner_up",
    "runner_up_confidence",
    "nearest",
    "nearest_label",
    "is_unknown",
)


def classify(
    store: options.StorePath,
    images: options.Images,
    output: Annotated[
        Path | None,
        options.file_option("Write the CSV to this file instead of standard output.", "--output", "-o"),
    ] = None,
    labels: options.Labels = None,
    file_column: options.FileColumn = None,
    label_column: options.LabelColumn = None,
    label_pattern: options.LabelPattern = None,
    masks: options.Masks = None,
    object: options.Object = None,
    invariance: options.Invariance = "none",
    reject_rate: Annotated[
        float,
        typer.Option(
            min=0,
            max=0.5,
            help="The fraction of the known classes' images that are called unknown. A larger one catches more "
            "images of classes that the store lacks, and 0 never says unknown.",
        ),
    ] = 0.03,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Predict the class labels of new images, as CSV.

    The classes are those of a store of labelled images. The first run fits a classifier, which the store keeps
    until its images or labels change.
    """
    options.check_exclusive(labels=labels, label_pattern=label_pattern)
    from ..classification.model import VectorClassifier
    from ..collection import describe_queries
    from ..inputs import Inputs
    from ..labels import store_labels
    from ..store import open_store

    opened = open_store(store)
    missing_masks = "find" if object else "skip"
    inputs = Inputs(options.expand_stdin(images), masks, missing_masks, options.earlier_results(output))
    options.check_output(output, overwrite, masks, labels, *inputs.paths)
    stored_labels = store_labels(
        opened, labels, label_pattern=label_pattern, file_column=file_column, label_column=label_column
    )
    # The images come first, so that a mistyped path is reported before a long fit.
    with progress_bar("Describing") as progress:
        described = describe_queries(opened, inputs, object, progress, device=device, n_jobs=jobs)
    skips = [(inputs.name_of(entry), cause) for entry, cause in described.skipped]
    if not described.entries:
        fail_with_skip(skips)

    with progress_bar("Fitting", unit=None) as progress:
        index = opened.index(device=device, n_jobs=jobs)
        classifier = VectorClassifier(index, stored_labels, invariance, progress, opened)
    with progress_bar("Classifying") as progress:
        predictions = classifier.predict(described.vectors, reject_rate, device, jobs, progress)
    paths = list(map(inputs.name_of, described.entries))
    write_csv(_csv_rows(paths, predictions, opened.paths, stored_labels), output, overwrite)

    n_unlabelled = stored_labels.count(None)
    print_message(
        f"Classified {quantity(len(paths), 'image')} ({predictions.is_unknown.sum():,} unknown) from "
        f"{quantity(len(stored_labels) - n_unlabelled, 'labelled image')} of {len(classifier.data.classes):,} classes."
    )
    if n_unlabelled:
        print_message(f"Left out {quantity(n_unlabelled, 'stored image')} without a label.")
    end_with_skips(skips)


def _csv_rows(
    paths: Sequence[str],
    predictions: "Predictions",
    stored_paths: Sequence[str],
    stored_labels: Sequence[Any],
) -> Iterator[Sequence[str]]:
    """Yield the header and a row for each image. An unknown image's runner-up is its likeliest known class."""
    from ..outputs import path_cell, text_cell

    yield _COLUMNS
    is_unknown = predictions.is_unknown
    # If a class has that name, a rejection has no label at all.
    unknown = "" if _UNKNOWN in stored_labels else _UNKNOWN
    for row, path in enumerate(paths):
        choices = [
            (predictions.labels[row], predictions.confidences[row]),
            (predictions.runners_up[row], predictions.runner_up_confidences[row]),
        ]
        if is_unknown[row]:
            choices.insert(0, (unknown, predictions.unknown_scores[row]))
        cells = [path_cell(path)]
        for label, confidence in choices[:2]:
            cells += [text_cell(str(label)), f"{confidence:.3f}"]
        nearest = predictions.nearest[row]
        cells += [path_cell(stored_paths[nearest]), text_cell(str(stored_labels[nearest]))]
        yield [*cells, "true" if is_unknown[row] else "false"]
