"""Scores by class."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from ..evaluation import Evaluation
from .canvas import BLUE, GREEN, INK, ORANGE, figure_text, new_figure

_MOST_CLASSES = 100  # more cannot be read


def confusion(evaluation: Evaluation) -> Figure:
    """The share of each class's queries that went to each class. Of many classes, the most confused."""
    wrong = evaluation.truth != evaluation.predicted
    errors = np.bincount(
        np.concatenate([evaluation.truth[wrong], evaluation.predicted[wrong]]),
        minlength=len(evaluation.classes),
    )
    shown = np.sort(np.argsort(-errors, kind="stable")[:_MOST_CLASSES])
    counts = np.array(
        [np.bincount(evaluation.predicted[evaluation.truth == i], minlength=len(errors)) for i in shown]
    )
    shares, counts = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[:, shown], counts[:, shown]
    side = min(3.5 + 0.3 * len(shown), 13)
    figure = new_figure(side + 0.8, side)
    axes = figure.subplots()
    figure.colorbar(
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), shrink=0.6, label="share of the true class"
    )
    names, size = [figure_text(evaluation.classes[i], 28) for i in shown], 8 if len(shown) <= 40 else 5.5
    axes.set_xticks(range(len(shown)), names, rotation=60, ha="right", rotation_mode="anchor", fontsize=size)
    axes.set_yticks(range(len(shown)), names, fontsize=size)
    for i, j in np.argwhere(counts) if len(shown) <= 30 else ():
        axes.text(
            j,
            i,
            counts[i, j],
            ha="center",
            va="center",
            fontsize=7,
            color="white" if shares[i, j] > 0.55 else INK,
        )
    axes.set(
        xlabel="predicted",
        ylabel="true",
        title=f"{evaluation.recognition_rate:.2%} of {evaluation.n_queries:,} recognized",
    )
    return figure


def by_class(series: Mapping[str, Mapping[str, float]], measure: str) -> Figure:
    """Bars from 0 to 1: for each class, one for each series, such as `{"FHD": evaluation.f1}`."""
    classes = list(next(iter(series.values())))[:_MOST_CLASSES]
    figure = new_figure(7.5, 1.2 + len(classes) * (0.1 + 0.09 * len(series)))
    axes, height = figure.subplots(), 0.8 / len(series)
    for i, (name, values) in enumerate(series.items()):
        places = np.arange(len(classes)) + (i + 0.5) * height - 0.4
        axes.barh(
            places,
            [values.get(c, 0) for c in classes],
            height,
            label=figure_text(name),
            color=(BLUE, ORANGE, GREEN, INK)[i % 4],
        )
    axes.set_yticks(range(len(classes)), [figure_text(name, 32) for name in classes], fontsize=8)
    axes.set(xlim=(0, 1), ylim=(len(classes) - 0.5, -0.5), xlabel=measure)
    axes.spines[["top", "right"]].set_visible(False)
    if len(series) > 1:
        figure.legend(loc="outside upper center", ncols=len(series), frameon=False, fontsize=8)
    return figure
