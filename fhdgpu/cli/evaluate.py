"""`fhdgpu evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .label_options import FileColumn, LabelColumn
from .method_options import Weights, parse_weights
from .terminal import count, end_with_skips, print_json, print_table, save


def evaluate(
    store: options.StorePath,
    labels: options.Labels = None,
    file_column: FileColumn = None,
    label_column: LabelColumn = None,
    label_pattern: options.LabelPattern = None,
    group_pattern: Annotated[
        str | None, options.pattern_option("Leave out a whole group, named by its first group.")
    ] = None,
    train_pattern: Annotated[
        str | None, options.pattern_option("Matching images are the database; the rest are queries.")
    ] = None,
    alpha: options.Alpha = 0.5,
    matching: options.Matching = "aligned",
    invariance: options.Invariance = "none",
    weights: Weights = None,
    ranking: Annotated[
        bool | None,
        typer.Option(help="Rank all images, for the retrieval scores. By default, when that is quick."),
    ] = None,
    plot: Annotated[Path | None, options.file_option("Also draw the confusion matrix.")] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Measure how often an image's nearest neighbor has its label."""
    options.only_one(labels=labels, label_pattern=label_pattern)
    options.only_one(group_pattern=group_pattern, train_pattern=train_pattern)
    options.check_output(plot, overwrite, labels)
    from .. import evaluation

    scores = evaluation.evaluate(
        store,
        labels=labels,
        file_column=file_column,
        label_column=label_column,
        label_pattern=label_pattern,
        group_pattern=group_pattern,
        train_pattern=train_pattern,
        ranking=ranking,
        device=device,
        n_jobs=jobs,
        alpha=alpha,
        matching=matching,
        invariance=invariance,
        weights=parse_weights(weights),
    )
    if json:
        print_json(scores.to_json())
    else:
        print_table([("class", "F1"), *((name, f"{f1:.3f}") for name, f1 in scores.f1.items())], numbers=[1])
        print(f"\nRecognition rate: {scores.recognition_rate:.2%} of {count(scores.n_queries, 'image')}")
        if scores.bulls_eye is not None:
            print(
                f"Mean average precision: {scores.mean_average_precision:.2%}\nBull's-eye score: {scores.bulls_eye:.2%}"
            )
    if plot is not None:
        from .. import figures

        save(figures.confusion(scores), plot, overwrite)
    end_with_skips(
        [(path, "no label or group" if group_pattern else "no label") for path in scores.unlabelled],
        "--json lists them all.",
    )
