"""A review of a store: what a curator should look at, as tables and as one page."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..figures.pages import write_files
from ..labels import store_labels
from ..outputs import check_replaceable, csv_bytes
from ..store import Store, as_store
from .findings import LISTS, examine
from .review_page import review_page

_PROGRESS_STEPS = 100
_SHARE_BEFORE_PAGE = 0.95


def review(
    store: Store | str | os.PathLike,
    output: str | os.PathLike | None = None,
    *,
    labels: Any = None,
    label_pattern: str | None = None,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    invariance: str = "none",
    overwrite: bool = False,
    device: str = "auto",
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, pa.Table]:
    """Map and cluster a store, and list the images that deserve a look.

    Parameters
    ----------
    store : Store or path
    output : path, optional
        Where to write a self-contained HTML page. Beside `NAME.html` goes a CSV file for each table, such as
        `NAME.outliers.csv`.
    labels, label_pattern, file_column, label_column : optional
        As in `evaluate`. By default, labels are the names of folders. A store needs no labels.
    invariance : str
        As in `FHD.distances`.
    overwrite : bool
        Replace an existing file even if fhdgpu did not write it.
    device, n_jobs
        As in `Index`.
    progress : function, optional
        Called with the work done and the total.

    Returns
    -------
    dict of pyarrow.Table
        The tables "map", "clusters", "wrong-labels", "outliers", "duplicates", "doubtful-objects" and
        "skipped". Each has the column `path`, and the most urgent rows come first.

    Examples
    --------
    >>> import tempfile
    >>> from PIL import Image
    >>> folder = tempfile.mkdtemp()
    >>> for red in range(200, 250, 5):
    ...     Image.new("RGB", (9, 9), (red, 0, 0)).save(f"{folder}/red{red}.png")
    >>> Image.new("RGB", (9, 9), "blue").save(f"{folder}/blue.png")
    >>> store = extract(folder, f"{folder}/colors.fhd", ColorHistogram(object="whole"))
    >>> review(store)["outliers"]["path"].to_pylist()
    ['blue.png']
    """
    store = as_store(store)
    page = None if output is None else Path(output)
    csv_files = {} if page is None else {name: page.with_name(f"{page.stem}.{name}.csv") for name in LISTS}
    if page is not None:
        if not page.parent.is_dir():
            raise FileNotFoundError(2, "No such folder", str(page.parent))
        for file in page, *csv_files.values():
            check_replaceable(file, overwrite)
    names = store_labels(
        store, labels, label_pattern=label_pattern, file_column=file_column, label_column=label_column
    )

    def report(share: float) -> None:
        if progress:
            progress(round(share * _SHARE_BEFORE_PAGE * _PROGRESS_STEPS), _PROGRESS_STEPS)

    findings = examine(store, names, invariance, report, device=device, n_jobs=n_jobs)
    tables = findings.tables()
    if page is not None:
        files = {file: csv_bytes(tables[name].csv_rows()) for name, file in csv_files.items()}
        files[page] = review_page(findings, {name: file.name for name, file in csv_files.items()})
        write_files(files, overwrite)
    return {name: table.to_arrow() for name, table in tables.items()}
