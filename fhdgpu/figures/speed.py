"""Drawing the results of `fhdgpu bench`."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from .canvas import BLUE, INK, figure_text, new_figure


def throughput(report: dict[str, Any]) -> Figure:
    """Draw a bar for each benchmark workload: its speed as a percentage of the device's peak.

    Parameters
    ----------
    report : dict
        The output of ``fhdgpu bench --json``, as `json.load` reads it.

    Returns
    -------
    matplotlib.figure.Figure
        The chart, with each workload's rate beside its bar.

    Examples
    --------
    >>> import fhdgpu
    >>> workload = {"name": "chi2", "unit": "terms", "per_second": 2.5e10, "share_of_peak": 0.4}
    >>> figure = fhdgpu.figures.throughput({"device": "an example", "workloads": [workload]})
    >>> figure.axes[0].texts[0].get_text()
    '25.0 G terms/s'
    """
    workloads = report["workloads"]
    format_rate = EngFormatter(places=1)
    names = [figure_text(workload["name"]) for workload in workloads]
    percentages = [100 * workload["share_of_peak"] for workload in workloads]
    rates = [
        f"{format_rate(workload['per_second'])} {figure_text(workload['unit'])}/s" for workload in workloads
    ]

    figure = new_figure(8, 1.3 + 0.4 * len(workloads))
    axes = figure.subplots()
    bars = axes.barh(names, percentages, color=BLUE)
    axes.bar_label(bars, rates, padding=4, fontsize=8, color=INK)
    axes.set(
        xlim=(0, max(100, 1.3 * max(percentages))),  # leaves room for the rates
        xlabel="percent of the device's peak",
        title=figure_text(report["device"], 90),
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure
