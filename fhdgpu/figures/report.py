"""A study as one self-contained HTML page, and as CSV files."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ..evaluation import LAYER_COUNTS, SHOWN_LAYERS, Evaluation, Study
from ..outputs import check_replaceable, csv_bytes, path_cell, printable, text_cell
from .pages import figure_image, page, table, text, write_files
from .retrieval import neighbors
from .scores import by_class

_MOST_SKIPS = 50

_TABLES = (
    "table1-decompositions",
    "table2-matchings",
    "table3-methods",
    "f1-by-class",
    "alpha-by-class",
    "skipped",
)

#: By file name: a header and rows.
Tables = dict[str, tuple[list[str], list[list[Any]]]]


def _by_layers(rows: dict[str, list[Evaluation]]) -> list[list[Any]]:
    return [[name, *(score.recognition_rate for score in scores)] for name, scores in rows.items()]


def check_report_files(folder: Path, overwrite: bool = False) -> None:
    """Raise FileExistsError if the report would replace a file of the user's in `folder`."""
    for name in ["report.html", *(f"{name}.csv" for name in _TABLES)]:
        check_replaceable(folder / name, overwrite)


def write_report(study: Study, folder: Path, object: str = "auto", overwrite: bool = False) -> Path:
    """Write the page and the tables into `folder`; return the page."""
    tables = _tables(study)
    files = {folder / f"{name}.csv": csv_bytes([header, *rows]) for name, (header, rows) in tables.items()}
    write_files(files | {folder / "report.html": _page(study, tables, object)}, overwrite)
    return folder / "report.html"


def _f1_by_matching(study: Study) -> dict[str, dict[str, float]]:
    return {name: scores[LAYER_COUNTS.index(SHOWN_LAYERS)].f1 for name, scores in study.matchings.items()}


def _tables(study: Study) -> Tables:
    counts = [f"N = {n}" for n in LAYER_COUNTS]
    every_f1 = {f"segments, {name}": scores for name, scores in _f1_by_matching(study).items()} | {
        name: score.f1 for name, score in study.methods.items()
    }
    return {
        "table1-decompositions": (["Decomposition", *counts], _by_layers(study.decompositions)),
        "table2-matchings": (["Matching", *counts], _by_layers(study.matchings)),
        "table3-methods": (
            ["Method", "Recognition rate"],
            [[name, s.recognition_rate] for name, s in study.methods.items()],
        ),
        "f1-by-class": (
            ["Class", *every_f1],
            [[text_cell(c), *(f[c] for f in every_f1.values())] for c in study.classes],
        ),
        "alpha-by-class": (
            [
                "Class",
                "Best alpha (fitted on the test data)",
                "Recognition rate at it",
                "Recognition rate at 0.5",
            ],
            [[text_cell(name), *values] for name, values in study.alphas.items()],
        ),
        "skipped": (
            ["Path", "Cause"],
            [[path_cell(path), text_cell(cause)] for path, cause in study.skipped],
        ),
    }


def _page(study: Study, tables: Tables, object: str) -> bytes:
    alphas = dict(
        sorted(((name, values[0]) for name, values in study.alphas.items()), key=lambda item: item[1])
    )
    paper = f"mean shift with range radius 4 and N = {SHOWN_LAYERS} layers"
    parts = [
        f"<p>{len(study.entries):,} images in {len(study.classes)} classes. Each is named by its nearest neighbor "
        "among all the others; rates are in percent. The experiments are those of Clément, Garnier, Kurtz and "
        "Wendling, <i>Color Object Recognition based on Spatial Relations between Image Layers</i>.</p>",
        "<h2>Table 1. Decompositions</h2><p>By the number of layers N, with layers in their own order.</p>",
        table(*tables["table1-decompositions"]),
        "<h2>Table 2. Matchings</h2><p>Mean shift with range radius 4. "
        "Aligned is the paper's color-based matching.</p>",
        table(*tables["table2-matchings"]),
        "<h2>Table 3. Methods</h2><p>The best of Table 1 is chosen on the test data, as in the paper.</p>",
        table(*tables["table3-methods"]),
        f"<h2>F1 by class</h2><p>For each matching, with {paper}.</p>",
        figure_image(by_class(_f1_by_matching(study), "F1"), "F1 by class for each matching"),
        f"<h2>Best α by class</h2><p>In steps of 0.02, with {paper}. Low values weigh spatial relations, high ones "
        "shapes. <b>These are fitted on the test data</b>: they describe the classes and predict no accuracy.</p>",
        figure_image(by_class({"α": alphas}, "best α"), "The best α of each class"),
    ]
    for method, retrieval in study.retrievals.items():
        parts += [
            f"<h2>Retrieval: {text(method)}</h2><p>Green frames are of the query's class.</p>",
            figure_image(_retrieval(study, *retrieval, object), f"Nearest neighbors by {method}", "jpeg"),
        ]
    if study.skipped:
        parts += [
            f"<h2>Left out: {len(study.skipped):,} files</h2>",
            table(("Path", "Cause"), study.skipped[:_MOST_SKIPS]),
        ]
    return page("Force histogram study", parts)


def _retrieval(study: Study, queries: Any, nearest: Any, distances: Any, object: str) -> Figure:
    names = [printable(study.classes[i]) for i in study.truth]
    rows = [
        [study.entries[i].sample() for i in (query, *found)]
        for query, found in zip(queries, nearest, strict=True)
    ]
    captions = [
        [names[query], *(f"{names[i]}\n{distance:.3g}" for i, distance in zip(found, apart, strict=True))]
        for query, found, apart in zip(queries, nearest, distances, strict=True)
    ]
    return neighbors(rows, captions, study.truth[nearest] == study.truth[queries, None], object=object)
