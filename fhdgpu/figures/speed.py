"""Benchmark results."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from .canvas import BLUE, INK, figure_text, new_figure


def throughput(report: dict[str, Any]) -> Figure:
    """Each workload's share of the device's peak, from the JSON of `fhdgpu bench`."""
    workloads = report["workloads"]
    figure = new_figure(8, 1.3 + 0.4 * len(workloads))
    axes, rate = figure.subplots(), EngFormatter(places=1)
    shares = [100 * w["share_of_peak"] for w in workloads]
    bars = axes.barh([figure_text(w["name"]) for w in workloads], shares, color=BLUE)
    axes.bar_label(
        bars,
        [f"{rate(w['per_second'])} {figure_text(w['unit'])}/s" for w in workloads],
        padding=4,
        fontsize=8,
        color=INK,
    )
    axes.set(
        xlim=(0, max(100, 1.3 * max(shares))),
        xlabel="share of the device's peak, %",
        title=figure_text(report["device"], 90),
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure
