"""`fhdgpu evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import options
from .method_options import Weights, parse_weights
from .progress import progress_bar
from .terminal import end_with_skips, print_json, print_table, quantity, save_figure, write_csv

if TYPE_CHECKING:
    from ..evaluation import Evaluation


def evaluate(
    store: options.StorePath,
    labels: options.Labels = None,
    file_column: options.FileColumn = None,
    label_column: options.LabelColumn = None,
    label_pattern: options.LabelPattern = None,
    group_pattern: Annotated[
        str | None,
        options.pattern_option(
            "A regular expression whose first group, in an image's path, names its group. Images of one group "
            "are never matched."
        ),
    ] = None,
    train_pattern: Annotated[
        str | None,
        options.pattern_option(
            "The images whose paths match this regular expression are the known ones; the rest are queries."
        ),
    ] = None,
    classifier: Annotated[
        bool,
        typer.Option(
            "--classifier",
            help="Score the classifier of `fhdgpu classify` instead, by three-fold cross-validation.",
        ),
    ] = False,
    alpha: options.Alpha = 0.5,
    matching: options.Matching = "aligned",
    invariance: options.Invariance = "none",
    weights: Weights = None,
    rerank: options.Rerank = False,
    rerank_depth: options.RerankDepth = None,
    ranking: Annotated[
        bool | None,
        typer.Option(
            help="Rank all images, which the retrieval scores need. By default, only if that is quick."
        ),
    ] = None,
    mistakes: Annotated[
        Path | None, options.file_option("Also list the images that got a wrong label, in this CSV file.")
    ] = None,
    plot: Annotated[
        Path | None, options.file_option("Also draw the confusion matrix into this PNG, PDF or SVG file.")
    ] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Measure recognition and retrieval on a labelled store.

    By default, each image gets the label of its nearest neighbor among all the others.
    """
    options.check_exclusive(labels=labels, label_pattern=label_pattern)
    options.check_exclusive(group_pattern=group_pattern, train_pattern=train_pattern)
    for file in plot, mistakes:
        options.check_output(file, overwrite, labels)
    from .. import evaluation

    with progress_bar("Evaluating", unit=None) as progress:
        scores = evaluation.evaluate(
            store,
            labels=labels,
            file_column=file_column,
            label_column=label_column,
            label_pattern=label_pattern,
            group_pattern=group_pattern,
            train_pattern=train_pattern,
            classifier=classifier,
            ranking=ranking,
            progress=progress,
            device=device,
            n_jobs=jobs,
            alpha=alpha,
            matching=matching,
            invariance=invariance,
            weights=parse_weights(weights),
            rerank=rerank_depth or rerank,
        )
    if json:
        print_json(scores.to_json())
    else:
        _print_scores(scores)
    if mistakes is not None:
        write_csv(_mistake_rows(scores), mistakes, overwrite)
    if plot is not None:
        from .. import figures

        save_figure(figures.confusion(scores), plot, overwrite)
    cause = "no label or group" if group_pattern else "no label"
    end_with_skips([(path, cause) for path in scores.unlabelled], "--json lists them all.")


def _print_scores(scores: "Evaluation") -> None:
    """Print each class's F1, then those overall scores that were computed."""
    print_table([("class", "F1"), *((label, f"{f1:.3f}") for label, f1 in scores.f1.items())], numbers=[1])
    print(f"\nRecognition rate: {scores.recognition_rate:.2%} of {quantity(scores.n_queries, 'image')}")
    if scores.confidences is not None:
        print(f"Mean confidence: {scores.mean_confidence:.2%}")
        print(f"Would be called unknown: {scores.unknown_rate:.2%}")
    if scores.bulls_eye is not None:
        print(f"Mean average precision: {scores.mean_average_precision:.2%}")
        print(f"Bull's-eye score: {scores.bulls_eye:.2%}")


def _mistake_rows(scores: "Evaluation") -> Iterator[list[str]]:
    """Yield the CSV header, and a row for each query that was given a wrong label."""
    from ..outputs import path_cell, text_cell

    yield ["path", "label", "predicted", "confidence", "nearest"]
    for mistake in scores.mistakes:
        yield [
            path_cell(mistake.path),
            text_cell(mistake.label),
            text_cell(mistake.predicted),
            "" if mistake.confidence is None else f"{mistake.confidence:.3f}",
            path_cell(mistake.nearest),
        ]
