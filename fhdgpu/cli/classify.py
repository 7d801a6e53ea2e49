"""`fhdgpu classify`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options
from .groups import with_option_groups
from .output import Output
from .progress import progress_bar
from .terminal import end_with_unlabelled, print_message, quantity

if TYPE_CHECKING:
    from ..classification import Predictions

_UNKNOWN = "unknown"
_COLUMNS = {
    "path": Path,
    "label": str,
    "confidence": "{:.3f}",
    "runner_up": str,
    "runner_up_confidence": "{:.3f}",
    "nearest": Path,
    "nearest_label": str,
    "is_unknown": bool,
}


@with_option_groups
def classify(
    store: options.StorePath,
    images: options.Images,
    *,
    output: Output,
    labels: options.Labels,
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
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Predict the class labels of new images.

    The classes are those of a store of labelled images. The first run fits a classifier, which the store keeps
    until its images or labels change.
    """
    from ..classification.model import VectorClassifier
    from ..collection import describe_queries
    from ..labels import store_labels
    from ..outputs import ResultTable
    from ..store import open_store

    opened = open_store(store)
    inputs = options.query_inputs(opened, images, masks, object, *output.files)
    output.check(masks, labels.labels, *inputs.paths)
    stored_labels = store_labels(opened, **vars(labels))
    # The images come first, so that a mistyped path is reported before a long fit.
    with progress_bar("Describing") as progress:
        described = describe_queries(opened, inputs, object, progress, device=device, n_jobs=jobs)

    with progress_bar("Fitting", unit=None) as progress:
        index = opened.index(device=device, n_jobs=jobs)
        classifier = VectorClassifier(index, stored_labels, invariance or "none", progress, opened)
    with progress_bar("Classifying") as progress:
        predictions = classifier.predict(described.vectors, reject_rate, device, jobs, progress)
    output.write(ResultTable(_COLUMNS, _rows(described.names, predictions, opened.paths, stored_labels)))

    n_unlabelled = stored_labels.count(None)
    print_message(
        f"Classified {quantity(len(described.names), 'image')} ({predictions.is_unknown.sum():,} unknown) from "
        f"{quantity(len(stored_labels) - n_unlabelled, 'labelled image')} of {len(classifier.data.classes):,} classes."
    )
    end_with_unlabelled(opened.paths, stored_labels, described.skipped)


def _rows(
    paths: Sequence[str],
    predictions: "Predictions",
    stored_paths: Sequence[str],
    stored_labels: Sequence[Any],
) -> Iterator[Sequence[Any]]:
    """Yield a row for each image. An unknown image's runner-up is its likeliest known class."""
    # If a class has that name, a rejection has no label at all.
    unknown = None if _UNKNOWN in stored_labels else _UNKNOWN
    for row, (path, is_unknown) in enumerate(zip(paths, predictions.is_unknown.tolist(), strict=True)):
        first = predictions.labels[row], float(predictions.confidences[row])
        second = predictions.runners_up[row], float(predictions.runner_up_confidences[row])
        if is_unknown:
            first, second = (unknown, float(predictions.unknown_scores[row])), first
        nearest = predictions.nearest[row]
        yield path, *first, *second, stored_paths[nearest], stored_labels[nearest], is_unknown
