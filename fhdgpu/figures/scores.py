"""Drawing scores by class: the confusion matrix, and bar charts."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from .canvas import BLUE, GREEN, INK, ORANGE, figure_text, new_figure, use_fallback_fonts

if TYPE_CHECKING:
    from ..evaluation import Evaluation

_MAX_CLASSES = 100  # More names cannot be read.
_MAX_CLASSES_WITH_COUNTS = 30  # With more, a cell of the matrix is too small for a number.
_BAR_GROUP_HEIGHT = 0.8  # as a fraction of the distance between classes


def confusion(evaluation: "Evaluation") -> Figure:
    """Draw the confusion matrix: the fraction of each class's queries that was given each class label.

    Of more than 100 classes, the 100 that take part in the most mistakes are drawn.

    Parameters
    ----------
    evaluation : Evaluation
        The result of `evaluate`.

    Returns
    -------
    matplotlib.figure.Figure
        A row for each true class and a column for each predicted one. For up to 30 classes, the cells also
        show the number of queries.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> evaluation = fhdgpu.Evaluation(["cat", "dog"], np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]))
    >>> fhdgpu.figures.confusion(evaluation).axes[0].get_title()
    '75.00% of 4 recognized'
    """
    truth = evaluation.truth
    predicted = evaluation.predicted
    n_classes = len(evaluation.classes)
    is_wrong = truth != predicted
    n_mistakes = np.bincount(np.concatenate([truth[is_wrong], predicted[is_wrong]]), minlength=n_classes)
    shown = np.sort(np.argsort(-n_mistakes, kind="stable")[:_MAX_CLASSES])
    # Only the rows that are shown are counted, since the whole matrix may be too large to hold.
    full_rows = np.array([np.bincount(predicted[truth == i], minlength=n_classes) for i in shown])
    counts = full_rows[:, shown]
    fractions = counts / np.maximum(full_rows.sum(axis=1, keepdims=True), 1)

    side = min(3.5 + 0.3 * len(shown), 13)  # inches
    figure = new_figure(side + 0.8, side)
    axes = figure.subplots()
    matrix = axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(matrix, shrink=0.6, label="fraction of the true class")
    names = [figure_text(evaluation.classes[i], 28) for i in shown]
    font_size = 8 if len(shown) <= 40 else 5.5
    ticks = range(len(shown))
    axes.set_xticks(ticks, names, rotation=60, ha="right", rotation_mode="anchor", fontsize=font_size)
    axes.set_yticks(ticks, names, fontsize=font_size)
    use_fallback_fonts(*axes.get_xticklabels(), *axes.get_yticklabels())
    if len(shown) <= _MAX_CLASSES_WITH_COUNTS:
        for row, column in np.argwhere(counts):
            color = "white" if fractions[row, column] > 0.55 else INK
            axes.text(column, row, counts[row, column], ha="center", va="center", fontsize=7, color=color)
    title = f"{evaluation.recognition_rate:.2%} of {evaluation.n_queries:,} recognized"
    axes.set(xlabel="predicted", ylabel="true", title=title)
    return figure


def by_class(series: Mapping[str, Mapping[str, float]], measure: str) -> Figure:
    """Draw a bar chart of scores from 0 to 1, with a bar for each class and series.

    Parameters
    ----------
    series : dict of dict
        For each series' name, the score of each class, as in ``{"FHD": evaluation.f1}``. The first 100
        classes of the first series are drawn.
    measure : str
        The name of the score, for the horizontal axis.

    Returns
    -------
    matplotlib.figure.Figure
        The chart, with a legend if there are several series.

    Examples
    --------
    >>> import fhdgpu
    >>> scores = {"FHD": {"cat": 0.9, "dog": 0.8}, "GFD": {"cat": 0.6, "dog": 0.7}}
    >>> figure = fhdgpu.figures.by_class(scores, "F1")
    >>> [float(bar.get_width()) for bar in figure.axes[0].patches]
    [0.9, 0.8, 0.6, 0.7]
    """
    if not series:
        raise ValueError("There are no series to draw.")
    first_series = next(iter(series.values()))
    classes = list(first_series)[:_MAX_CLASSES]
    figure = new_figure(5, 1.2 + len(classes) * (0.1 + 0.09 * len(series)))
    axes = figure.subplots()
    bar_height = _BAR_GROUP_HEIGHT / len(series)
    colors = itertools.cycle([BLUE, ORANGE, GREEN, INK])
    for number, (series_name, scores) in enumerate(series.items()):
        centers = np.arange(len(classes)) + (number + 0.5) * bar_height - _BAR_GROUP_HEIGHT / 2
        lengths = [scores.get(name, 0) for name in classes]
        axes.barh(centers, lengths, bar_height, label=figure_text(series_name), color=next(colors))
    axes.set_yticks(range(len(classes)), [figure_text(name, 32) for name in classes], fontsize=8)
    axes.set(xlim=(0, 1), ylim=(len(classes) - 0.5, -0.5), xlabel=measure)
    axes.spines[["top", "right"]].set_visible(False)
    use_fallback_fonts(axes.xaxis.label, *axes.get_yticklabels())
    if len(series) > 1:
        legend = figure.legend(loc="outside upper center", ncols=len(series), frameon=False, fontsize=8)
        use_fallback_fonts(*legend.get_texts())
    return figure
