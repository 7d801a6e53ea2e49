"""`fhdgpu study`."""

from pathlib import Path
from typing import Annotated

from . import options
from .progress import progress_bar
from .terminal import end_with_skips, print_message, print_table


def study(
    images: options.Images,
    output: Annotated[Path, options.folder_option("The folder for the report and its CSV files.")],
    masks: options.Masks = None,
    labels: options.Labels = None,
    file_column: options.FileColumn = None,
    label_column: options.LabelColumn = None,
    label_pattern: options.LabelPattern = None,
    object: options.Object = None,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Repeat the color FHD paper's experiments on labelled images.

    The results are written as one HTML page, and as CSV files.
    """
    options.check_exclusive(labels=labels, label_pattern=label_pattern)
    from ..evaluation import run_study
    from ..figures.report import report_files, write_report
    from ..outputs import check_not_an_input, check_replaceable

    for file in report_files(output):
        check_not_an_input(file, labels)
        check_replaceable(file, overwrite)
    output.mkdir(parents=True, exist_ok=True)
    with progress_bar("Studying", unit=None) as progress:
        results = run_study(
            options.expand_stdin(images),
            masks=masks,
            labels=labels,
            file_column=file_column,
            label_column=label_column,
            label_pattern=label_pattern,
            progress=progress,
            object=object or "auto",
            device=device,
            n_jobs=jobs,
        )
    print_table(
        ((name, f"{score.recognition_rate:.1%}") for name, score in results.methods.items()), numbers=[1]
    )
    page = write_report(results, output, object or "auto", overwrite)
    print_message(f"Wrote {page}")
    end_with_skips(results.skipped, "skipped.csv lists them all.")
