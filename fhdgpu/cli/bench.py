"""`fhdgpu bench`."""

from typing import Annotated, Any

import typer

from . import options
from .groups import with_option_groups
from .output import PlottedOutput
from .progress import progress_bar
from .terminal import print_table, save_figure

_RATES = ("per_second", "per_second_with_transfers")
_COLUMNS = {"name": str, "size": int, "unit": str, **dict.fromkeys(_RATES, float), "share_of_peak": float}


@with_option_groups
def bench(
    *,
    seconds: Annotated[float, typer.Option(min=0, help="Roughly how long to run, in seconds.")] = 60,
    scale: Annotated[float, typer.Option(min=0, max=100, help="Multiply every workload's size by this.")] = 1,
    only: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="Run only the workloads with this in their name.")
    ] = None,
    output: PlottedOutput,
    device: options.Device = "auto",
) -> None:
    """Measure the speed of a CPU or GPU.

    The workloads are seeded, and need no data. Each result is checked before it is timed.
    """
    output.check()
    from ..benchmark import run_benchmark
    from ..outputs import ResultTable

    with progress_bar("Measuring", unit=None) as progress:
        report = run_benchmark(device, seconds=seconds, scale=scale, only=only or (), progress=progress)
    rows = [[result[name] for name in _COLUMNS] for result in report["workloads"]]
    output.write(ResultTable(_COLUMNS, rows), report, lambda: _print_report(report))
    if output.plot is not None:
        from .. import figures

        save_figure(figures.throughput(report), output.plot, output.overwrite)


def _print_report(report: dict[str, Any]) -> None:
    """Print the device's peak, and a table with a row for each workload."""
    gigaflops = report["peak"]["operations_per_second"] / 1e9
    gigabytes = report["peak"]["bytes_per_second"] / 1e9
    print(f"{report['device']}: {gigaflops:,.0f} GFLOP/s, {gigabytes:,.0f} GB/s\n")
    rows = [["workload", "size", "a second", "with transfers", "", "spread", "of peak"]]
    for result in report["workloads"]:
        seconds = result["seconds"]
        spread = (seconds["p90"] - seconds["p10"]) / seconds["median"]
        rates = [_format_rate(result[name]) for name in _RATES]
        shares = [f"{spread:.0%}", f"{result['share_of_peak']:.1%}"]
        rows.append([result["name"], f"{result['size']:,}", *rates, result["unit"], *shares])
    print_table(rows, numbers=[1, 2, 3, 5, 6])


def _format_rate(rate: float) -> str:
    """Return a rate as an integer, or with three significant digits if it is small or very large."""
    return f"{rate:,.0f}" if 100 < rate < 1e7 else f"{rate:.3g}"
