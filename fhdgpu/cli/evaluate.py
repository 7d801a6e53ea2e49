"""`fhdgpu evaluate`."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options
from .groups import with_option_groups
from .method_options import Comparison
from .output import Output, PlottedOutput
from .progress import progress_bar
from .terminal import end_with_skips, print_message, print_table, quantity, save_figure

if TYPE_CHECKING:
    from ..evaluation import Evaluation

_MISTAKE_COLUMNS = {"path": Path, "label": str, "predicted": str, "confidence": "{:.3f}", "nearest": Path}
#: A quick trial on this many rows decides whether to suggest tuning, which must gain this much.
_TRIAL_ROWS = 300
_MIN_GAIN = 0.02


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
    split: options.Split,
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
    output.check(labels.labels)
    from .. import evaluation
    from ..outputs import ResultTable

    with progress_bar("Evaluating", unit=None) as progress:
        scores = evaluation.evaluate(
            store,
            classifier=classifier,
            ranking=ranking,
            progress=progress,
            device=device,
            n_jobs=jobs,
            **vars(labels),
            **vars(split),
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
    if scores.n_seen:
        print_message(
            f"The store is tuned on {quantity(scores.n_seen, 'other image')}, which were not scored."
        )
    elif not (classifier or output.format) and comparison == Comparison():
        _suggest_tuning(store, scores, device=device, n_jobs=jobs, **vars(labels), **vars(split))
    cause = "no label or group" if split.group_pattern else "no label"
    end_with_skips([(path, cause) for path in scores.unlabelled], "--json lists them all.")


def _suggest_tuning(path: Path, scores: "Evaluation", **arguments: Any) -> None:
    """Say so if a quick trial finds that tuning would raise the recognition rate of an untuned store."""
    from ..evaluation import tune
    from ..store import open_store

    store = open_store(path)
    if store.tuning or scores.recognition_rate > 1 - _MIN_GAIN:
        return
    with suppress(ValueError):  # There may be too few rows, or nothing to weigh.
        trial = tune(store, max_rows=_TRIAL_ROWS, dry_run=True, **arguments)
        if trial.gain >= _MIN_GAIN:
            print_message(
                f"`fhdgpu tune` would help: a quick trial raised the rate of {trial.n_held_out:,} held-out images "
                f"from {trial.untuned_rate:.0%} to {trial.tuned_rate:.0%}."
            )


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
