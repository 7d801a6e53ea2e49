"""Writing a study's results as one self-contained HTML page, and as CSV files."""

from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from ..evaluation import LAYER_COUNTS, SHOWN_LAYERS, Evaluation, RetrievalExamples, Study
from ..outputs import csv_bytes, path_cell, printable, text_cell
from .pages import html_figure, html_page, html_table, html_text, write_files
from .retrieval import neighbors
from .scores import by_class

_PAGE_NAME = "report.html"
#: The names of the CSV files, without their suffix.
_TABLE_NAMES = (
    "table1-decompositions",
    "table2-matchings",
    "table3-methods",
    "f1-by-class",
    "alpha-by-class",
    "skipped",
)
_MAX_SKIPPED_ON_PAGE = 50


class _ReportTable(NamedTuple):
    """A table whose text is already escaped for CSV."""

    header: list[str]
    rows: list[list[Any]]


def report_files(folder: Path) -> list[Path]:
    """Return the files that `write_report` writes into a folder."""
    return [folder / _PAGE_NAME, *(folder / f"{name}.csv" for name in _TABLE_NAMES)]


def write_report(study: Study, folder: Path, object: str = "auto", overwrite: bool = False) -> Path:
    """Write the page and the tables into `folder`, and return the page's path. `object` is as in the study."""
    tables = _tables(study)
    files = {folder / f"{name}.csv": csv_bytes([table.header, *table.rows]) for name, table in tables.items()}
    files[folder / _PAGE_NAME] = _page(study, tables, object)
    write_files(files, overwrite)
    return folder / _PAGE_NAME


def _tables(study: Study) -> dict[str, _ReportTable]:
    """Return a table for each of `_TABLE_NAMES`."""
    f1_by_method = {f"segments, {matching}": f1 for matching, f1 in _f1_by_matching(study).items()}
    f1_by_method |= {method: evaluation.f1 for method, evaluation in study.methods.items()}
    return {
        "table1-decompositions": _rates_by_layer_count("Decomposition", study.decompositions),
        "table2-matchings": _rates_by_layer_count("Matching", study.matchings),
        "table3-methods": _ReportTable(
            ["Method", "Recognition rate"],
            [[method, evaluation.recognition_rate] for method, evaluation in study.methods.items()],
        ),
        "f1-by-class": _ReportTable(
            ["Class", *f1_by_method],
            [[text_cell(label), *(f1[label] for f1 in f1_by_method.values())] for label in study.classes],
        ),
        "alpha-by-class": _ReportTable(
            [
                "Class",
                "Best alpha (fitted on the test data)",
                "Recognition rate at it",
                "Recognition rate at 0.5",
            ],
            [[text_cell(label), *best] for label, best in study.alphas.items()],
        ),
        "skipped": _ReportTable(
            ["Path", "Cause"],
            [[path_cell(path), text_cell(cause)] for path, cause in study.skipped],
        ),
    }


def _rates_by_layer_count(heading: str, evaluations: dict[str, list[Evaluation]]) -> _ReportTable:
    """Return a table of recognition rates with a row for each name, and a column for each of `LAYER_COUNTS`."""
    header = [heading, *(f"N = {n_layers}" for n_layers in LAYER_COUNTS)]
    rows = [[name, *(evaluation.recognition_rate for evaluation in row)] for name, row in evaluations.items()]
    return _ReportTable(header, rows)


def _f1_by_matching(study: Study) -> dict[str, dict[str, float]]:
    """Return each matching's F1 by class, with `SHOWN_LAYERS` layers."""
    column = LAYER_COUNTS.index(SHOWN_LAYERS)
    return {matching: row[column].f1 for matching, row in study.matchings.items()}


def _page(study: Study, tables: dict[str, _ReportTable], object: str) -> bytes:
    """Return the HTML page, with its figures embedded."""
    labels_by_alpha = sorted(study.alphas, key=lambda label: study.alphas[label].alpha)
    best_alphas = {label: study.alphas[label].alpha for label in labels_by_alpha}
    setting = f"mean shift with range radius 4 and N = {SHOWN_LAYERS} layers"
    body = [
        f"<p>{len(study.entries):,} images in {len(study.classes)} classes. Each is labelled by its nearest neighbor "
        "among all the others; rates are in percent. The experiments are those of Clément, Garnier, Kurtz and "
        "Wendling, <i>Color Object Recognition based on Spatial Relations between Image Layers</i>.</p>",
        "<h2>Table 1. Decompositions</h2><p>By the number of layers N, with layers in their own order.</p>",
        html_table(*tables["table1-decompositions"]),
        "<h2>Table 2. Matchings</h2><p>Mean shift with range radius 4. "
        "Aligned is the paper's color-based matching.</p>",
        html_table(*tables["table2-matchings"]),
        "<h2>Table 3. Methods</h2><p>The best of Table 1 is chosen on the test data, as in the paper.</p>",
        html_table(*tables["table3-methods"]),
        f"<h2>F1 by class</h2><p>For each matching, with {setting}.</p>",
        html_figure(by_class(_f1_by_matching(study), "F1"), "F1 by class for each matching"),
        f"<h2>Best α by class</h2><p>In steps of 0.02, with {setting}. Low values weigh spatial relations, high ones "
        "shapes. <b>These are fitted on the test data</b>: they describe the classes and predict no accuracy.</p>",
        html_figure(by_class({"α": best_alphas}, "best α"), "The best α of each class"),
    ]
    for method, examples in study.retrievals.items():
        body += [
            f"<h2>Retrieval: {html_text(method)}</h2><p>Green frames are of the query's class.</p>",
            html_figure(_draw_retrieval(study, examples, object), f"Nearest neighbors by {method}", "jpeg"),
        ]
    if study.skipped:
        body += [
            f"<h2>Left out: {len(study.skipped):,} files</h2>",
            html_table(("Path", "Cause"), study.skipped[:_MAX_SKIPPED_ON_PAGE]),
        ]
    return html_page("Force histogram study", body)


def _draw_retrieval(study: Study, examples: RetrievalExamples, object: str) -> Figure:
    """Draw example queries beside their neighbors, with each one's class label and distance."""
    labels = [printable(study.classes[number]) for number in study.truth]
    rows = []
    captions = []
    for query, ids, distances in zip(*examples, strict=True):
        rows.append([study.entries[id].sample() for id in (query, *ids)])
        neighbor_captions = [
            f"{labels[id]}\n{distance:.3g}" for id, distance in zip(ids, distances, strict=True)
        ]
        captions.append([labels[query], *neighbor_captions])
    is_correct = study.truth[examples.neighbors] == study.truth[examples.queries, None]
    return neighbors(rows, captions, is_correct.tolist(), object=object)
