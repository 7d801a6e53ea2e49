"""`fhdgpu study`."""

from pathlib import Path
from typing import Annotated

from . import options
from .groups import with_option_groups
from .progress import progress_bar
from .terminal import end_with_skips, print_message, print_table, write_json


@with_option_groups
def study(
    images: options.Images,
    output: Annotated[Path, options.folder_option("The folder for the report and its CSV files.")],
    masks: options.Masks = None,
    *,
    labels: options.Labels,
    object: options.Object = None,
    json: options.Json = False,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Repeat the color FHD paper's experiments on labelled images.

    The results are written as one HTML page, and as CSV files.
    """
    from ..evaluation import run_study
    from ..figures.pages import check_report
    from ..figures.report import report_files, write_study

    check_report(report_files(output), overwrite, labels.labels)
    output.mkdir(parents=True, exist_ok=True)
    object = object or "auto"
    with progress_bar("Studying", unit=None) as progress:
        results = run_study(
            options.expand_stdin(images),
            masks,
            vars(labels),
            progress,
            object=object,
            device=device,
            n_jobs=jobs,
        )
    rates = {name: score.recognition_rate for name, score in results.methods.items()}
    if json:
        write_json(rates, None)
    else:
        print_table([(name, f"{rate:.1%}") for name, rate in rates.items()], numbers=[1])
    page = write_study(results, output, object, overwrite)
    print_message(f"Wrote {page}")
    end_with_skips(results.skipped, "skipped.csv lists them all.")
