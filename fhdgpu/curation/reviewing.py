"""Reviewing a store: listing what a curator should look at, as tables and as one page."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..figures.pages import check_report, write_report
from ..labels import store_labels
from ..store import Store, as_store
from .decisions import given_label_options
from .findings import TABLE_NAMES, examine_store
from .review_page import review_page


def review(
    store: Store | str | os.PathLike,
    output: str | os.PathLike | None = None,
    *,
    labels: Any = None,
    label_pattern: str | None = None,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    invariance: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, pa.Table]:
    """Map and cluster a store, and list the images that deserve a curator's look.

    On the page each finding is a card to decide on, and `apply` carries the decisions out. Findings that were
    dismissed or kept in an earlier `apply` are not listed again.

    Parameters
    ----------
    store : Store or path
        The collection. Its image files must still be readable.
    output : path, optional
        Where to write a self-contained HTML page. Beside ``NAME.html`` goes a CSV file for each table, such
        as ``NAME.outliers.csv``.
    labels : path, DataFrame, dict, Series or list, optional
        The stored images' class labels, as in `evaluate`. By default they are the names of their folders.
    label_pattern : str, optional
        A regular expression whose first group, searched in the stored path, is the label.
    file_column, label_column : str or int, optional
        The columns of a table of labels, each by its heading or its number from 1.
    invariance : {"none", "mirror", "rotation", "both", "mode"}, optional
        The poses that comparisons disregard, as in `FHD.distances`. By default none are, unless `tune` chose some.
    overwrite : bool
        Whether to replace an existing file even if fhdgpu did not write it.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.
    progress : callable, optional
        Called with the steps done and their total.

    Returns
    -------
    dict of pyarrow.Table
        The tables "map", "clusters", "wrong-labels", "outliers", "duplicates", "doubtful-objects" and
        "skipped". Each has the column `path`. Among wrong labels, outliers and doubtful objects, the most
        urgent rows come first. If the labels form no classes, there are no wrong labels. An image with a
        copy in another class is not among them, but among the duplicates, with a `conflict`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import fhdgpu
    >>> Path("images").mkdir()
    >>> for red in range(200, 250, 5):
    ...     Image.new("RGB", (9, 9), (red, 0, 0)).save(f"images/red{red}.png")
    >>> Image.new("RGB", (9, 9), "blue").save("images/blue.png")
    >>> store = fhdgpu.extract("images", "colors.fhd", fhdgpu.ColorHistogram(object="whole"))
    >>> fhdgpu.review(store)["outliers"]["path"].to_pylist()
    ['blue.png']
    """
    store = as_store(store)
    page = None if output is None else Path(output)
    csv_files = {}
    if page is not None:
        if page.suffix.lower() not in (".html", ".htm", ""):
            raise ValueError(f"A review is a web page, so {page} must end in .html.")
        if not page.parent.is_dir():
            raise FileNotFoundError(f"{page.parent}: No such folder")
        csv_files = {name: page.with_name(f"{page.stem}.{name}.csv") for name in TABLE_NAMES}
        check_report([page, *csv_files.values()], overwrite, labels)
    label_options = given_label_options(labels, label_pattern, file_column, label_column)
    row_labels = store_labels(store, **label_options)
    findings = examine_store(store, row_labels, invariance, progress, device=device, n_jobs=n_jobs)
    if page is not None:
        content = review_page(findings, {name: file.name for name, file in csv_files.items()}, label_options)
        write_report(
            page, content, {file: findings.tables[name] for name, file in csv_files.items()}, overwrite
        )
    return {name: table.to_arrow() for name, table in findings.tables.items()}
