"""`fhdgpu evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from . import options
from .method_options import Weights, parse_weights
from .progress import progress_bar
from .terminal import end_with_skips, print_json, print_table, quantity, save_figure, write_csv


def evaluate(
    store: options.StorePath,
    labels: options.Labels = None,
    file_column: options.FileColumn = None,
    label_column: options.LabelColumn = None,
    label_pattern: options.LabelPattern = None,
    group_pattern: Annotated[
        str | None, options.pattern_option("Leave out a whole group, named by its first group.")
    ] = None,
    train_pattern: Annotated[
        str | None, options.pattern_option("Matching images are the database; the rest are queries.")
    ] = None,
    classifier: Annotated[
        bool, typer.Option("--classifier", help="Score the classifier of `classify`, over three folds.")
    ] = False,
    alpha: options.Alpha = 0.5,
    matching: options.Matching = "aligned",
    invariance: options.Invariance = "none",
    weights: Weights = None,
    rerank: options.Rerank = False,
    rerank_depth: options.RerankDepth = None,
    ranking: Annotated[
        bool | None,
        typer.Option(help="Rank all images, for the retrieval scores. By default, when that is quick."),
    ] = None,
    mistakes: Annotated[
        Path | None, options.file_option("Also list each wrongly named file, as CSV.")
    ] = None,
    plot: Annotated[Path | None, options.file_option("Also draw the confusion matrix.")] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Measure how often an image's nearest neighbor, or the classifier, gives it its label."""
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
        print_table([("class", "F1"), *((name, f"{f1:.3f}") for name, f1 in scores.f1.items())], numbers=[1])
        print(f"\nRecognition rate: {scores.recognition_rate:.2%} of {quantity(scores.n_queries, 'image')}")
        if classifier:
            print(f"Mean confidence: {scores.mean_confidence:.2%}")
            print(f"Would be called unknown: {scores.unknown_rate:.2%}")
        if scores.bulls_eye is not None:
            print(
                f"Mean average precision: {scores.mean_average_precision:.2%}\nBull's-eye score: {scores.bulls_eye:.2%}"
            )
    if mistakes is not None:
        write_csv(_mistake_rows(scores.mistakes), mistakes, overwrite)
    if plot is not None:
        from .. import figures

        save_figure(figures.confusion(scores), plot, overwrite)
    end_with_skips(
        [(path, "no label or group" if group_pattern else "no label") for path in scores.unlabelled],
        "--json lists them all.",
    )


def _mistake_rows(mistakes: list[Any]) -> Iterator[list[str]]:
    from ..outputs import path_cell, text_cell

    yield ["path", "label", "predicted", "confidence", "nearest"]
    for one in mistakes:
        confidence = "" if one.confidence is None else f"{one.confidence:.3f}"
        yield [
            path_cell(one.path),
            text_cell(one.label),
            text_cell(one.predicted),
            confidence,
            path_cell(one.nearest),
        ]
