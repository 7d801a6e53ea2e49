"""`fhdgpu bench`."""

from typing import Annotated

import typer

from . import options
from .progress import progress_bar
from .terminal import print_json, print_table, save_figure


def bench(
    seconds: Annotated[float, typer.Option(min=0, help="About how long to take.")] = 60,
    scale: Annotated[float, typer.Option(min=0, max=100, help="Multiply every workload's size.")] = 1,
    only: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="Only workloads with this in their name.")
    ] = None,
    plot: options.Plot = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    device: options.Device = "auto",
) -> None:
    """Measure a device on seeded workloads. Each result is checked before it is timed."""
    options.check_output(plot, overwrite)
    from ..benchmark import run_benchmark

    with progress_bar("Measuring", unit=None) as progress:
        report = run_benchmark(device, seconds=seconds, scale=scale, only=only or (), progress=progress)
    if json:
        print_json(report)
    else:
        peak = report["peak"]
        print(
            f"{report['device']}: {peak['operations_per_second'] / 1e9:,.0f} GFLOP/s, "
            f"{peak['bytes_per_second'] / 1e9:,.0f} GB/s\n"
        )
        rows = [["workload", "size", "a second", "with transfers", "", "spread", "of peak"]]
        for one in report["workloads"]:
            rates = [
                f"{rate:,.0f}" if 100 < rate < 1e7 else f"{rate:.3g}"
                for rate in (one["per_second"], one["per_second_with_transfers"])
            ]
            spread = (one["seconds"]["p90"] - one["seconds"]["p10"]) / one["seconds"]["median"]
            rows.append(
                [
                    one["name"],
                    f"{one['size']:,}",
                    *rates,
                    one["unit"],
                    f"{spread:.0%}",
                    f"{one['share_of_peak']:.1%}",
                ]
            )
        print_table(rows, numbers=[1, 2, 3, 5, 6])
    if plot is not None:
        from .. import figures

        save_figure(figures.throughput(report), plot, overwrite)
