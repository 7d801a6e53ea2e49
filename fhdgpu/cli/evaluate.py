"""`fhdgpu evaluate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import options
from .groups import with_option_groups
from .method_options import Comparison
from .output import Output, PlottedOutput
from .progress import progress_bar
from .terminal import end_with_skips, print_table, quantity, save_figure

if TYPE_CHECKING:
    from ..evaluation import Evaluation

_MISTAKE_COLUMNS = {"path": Path, "label": str, "predicted": str, "confidence": "{:.3f}", "nearest": Path}


@dataclass(frozen=True)
class _Output(PlottedOutput):
    """The outputs of `evaluate`."""

    mistakes: Annotated[
        Path | None, options.file_option("Also list the images that got a wrong label, in this file.")
    ] = None


@with_option_groups
def evaluate(
    store: options.StorePath,
    *,
    labels: options.Labels,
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
    comparison: Comparison,
    ranking: Annotated[
        bool | None,
        typer.Option(
            help="Rank all images, which the retrieval scores need. By default, only if that is quick."
        ),
    ] = None,
    output: _Output,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Measure recognition and retrieval on a labelled store.

    By default, each image gets the label of its nearest neighbor among all the others. The figure is the
    confusion matrix.
    """
    options.check_exclusive(group_pattern=group_pattern, train_pattern=train_pattern)
    output.check(labels.labels)
    from .. import evaluation
    from ..outputs import ResultTable

    with progress_bar("Evaluating", unit=None) as progress:
        scores = evaluation.evaluate(
            store,
            group_pattern=group_pattern,
            train_pattern=train_pattern,
            classifier=classifier,
            ranking=ranking,
            progress=progress,
            device=device,
            n_jobs=jobs,
            **vars(labels),
            **comparison.arguments(),
        )
    table = ResultTable({"class": str, "f1": float}, scores.f1.items())
    output.write(table, scores.to_json(), lambda: _print_scores(scores))
    if output.mistakes is not None:
        Output(output.mistakes, overwrite=output.overwrite).write(
            ResultTable(_MISTAKE_COLUMNS, scores.mistakes)
        )
    if output.plot is not None:
        from .. import figures

        save_figure(figures.confusion(scores), output.plot, output.overwrite)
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
