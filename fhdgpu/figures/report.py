"""Writing a study's results as one self-contained HTML page, and as CSV files."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ..evaluation import LAYER_COUNTS, SHOWN_LAYERS, Evaluation, RetrievalExamples, Study
from ..outputs import ResultTable, printable
from .canvas import write_figure
from .pages import data_url, render_page, write_report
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
_ALPHA_HEADINGS = (
    "Best alpha (fitted on the test data)",
    "Recognition rate at it",
    "Recognition rate at 0.5",
)


def report_files(folder: Path) -> list[Path]:
    """Return the files that `write_study` writes into a folder."""
    return [folder / _PAGE_NAME, *(folder / f"{name}.csv" for name in _TABLE_NAMES)]


def write_study(study: Study, folder: Path, object: str, overwrite: bool) -> Path:
    """Write the page and the tables into `folder`, and return the page's path. `object` is as in the study."""
    tables = _tables(study)
    by_alpha = sorted(study.alphas, key=lambda label: study.alphas[label].alpha)
    alphas = {label: study.alphas[label].alpha for label in by_alpha}
    retrievals = {
        method: _embed(_draw_retrieval(study, examples, object), "jpeg")
        for method, examples in study.retrievals.items()
    }
    page = render_page(
        "study.html",
        study=study,
        tables=tables,
        setting=f"mean shift with range radius 4 and N = {SHOWN_LAYERS} layers",
        f1_chart=_embed(by_class(_f1_by_matching(study), "F1"), "png"),
        alpha_chart=_embed(by_class({"α": alphas}, "best α"), "png"),
        retrievals=retrievals,
    )
    files = {folder / f"{name}.csv": table for name, table in tables.items()}
    write_report(folder / _PAGE_NAME, page, files, overwrite)
    return folder / _PAGE_NAME


def _tables(study: Study) -> dict[str, ResultTable]:
    """Return a table for each of `_TABLE_NAMES`."""
    f1_by_method = {f"segments, {matching}": f1 for matching, f1 in _f1_by_matching(study).items()}
    f1_by_method |= {method: evaluation.f1 for method, evaluation in study.methods.items()}
    f1_by_class = {label: [f1[label] for f1 in f1_by_method.values()] for label in study.classes}
    rates = {method: [evaluation.recognition_rate] for method, evaluation in study.methods.items()}
    return {
        "table1-decompositions": _rates_by_layer_count("Decomposition", study.decompositions),
        "table2-matchings": _rates_by_layer_count("Matching", study.matchings),
        "table3-methods": _number_table("Method", ["Recognition rate"], rates),
        "f1-by-class": _number_table("Class", f1_by_method, f1_by_class),
        "alpha-by-class": _number_table("Class", _ALPHA_HEADINGS, study.alphas),
        "skipped": ResultTable({"Path": Path, "Cause": str}, study.skipped),
    }


def _number_table(heading: str, number_headings: Iterable[str], numbers: dict[str, Any]) -> ResultTable:
    """Return a table with a row for each name, followed by its numbers with all their digits."""
    columns = {heading: str, **dict.fromkeys(number_headings, "{}")}
    return ResultTable(columns, [[name, *row] for name, row in numbers.items()])


def _rates_by_layer_count(heading: str, evaluations: dict[str, list[Evaluation]]) -> ResultTable:
    """Return a table of recognition rates with a row for each name, and a column for each of `LAYER_COUNTS`."""
    rates = {name: [evaluation.recognition_rate for evaluation in row] for name, row in evaluations.items()}
    return _number_table(heading, [f"N = {n_layers}" for n_layers in LAYER_COUNTS], rates)


def _f1_by_matching(study: Study) -> dict[str, dict[str, float]]:
    """Return each matching's F1 by class, with `SHOWN_LAYERS` layers."""
    column = LAYER_COUNTS.index(SHOWN_LAYERS)
    return {matching: row[column].f1 for matching, row in study.matchings.items()}


def _embed(figure: Figure, file_format: str) -> str:
    """Return a `data:` URL that holds a figure."""
    content = io.BytesIO()
    write_figure(figure, content, file_format)
    return data_url(content.getvalue(), file_format)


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
