"""Reading the CSV file of decisions that a review's page downloads, also after a spreadsheet has saved it."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..outputs import path_cell, printable, unicode_name
from ..text_tables import clean_text, read_columns, simplify

KEEP = "keep"
RELABEL = "relabel"
LEAVE_OUT = "leave out"
DISMISS = "dismiss"
_ACTIONS = (KEEP, RELABEL, LEAVE_OUT, DISMISS)
_FINDINGS = ("two-classes", "wrong-labels", "duplicates", "outliers", "doubtful-objects", "skipped")
_COLUMNS = ("path", "decision", "label", "finding", "digest", "label_options")
_LABEL_OPTIONS = ("labels", "label_pattern", "file_column", "label_column")
# Stands for labels that were Python objects, which no cell can name.
_IN_MEMORY = "given in Python"


class Decision(NamedTuple):
    """What a curator has decided about one file of one card."""

    source: str  # for messages, such as "decisions.csv, row 7"
    path: str
    action: str
    label: str  # the new one, if the file is relabelled
    findings: list[str]  # the kinds of card that it settles
    digest: str  # of the file at the time of the review; empty in a row that was typed
    label_options: str  # from `label_options_cell`


def decision_path_cell(path: str) -> str:
    """Return a stored path as the page writes it. What reading a table would change or drop is escaped."""
    cell = printable(unicode_name(path))
    if clean_text(cell) != cell:
        cell = re.sub("^ | $", r"\\x20", cell.encode("ascii", "backslashreplace").decode())
    return path_cell(cell)


def read_decisions(file: str | os.PathLike, paths: Iterable[str]) -> list[Decision]:
    """Return the decisions in a file, each about one of the stored `paths`. Rows without one are passed over."""
    path_of = _paths_by_spelling(paths)
    decisions = []
    table = read_columns(file, {column: [simplify(column)] for column in _COLUMNS}, optional=_COLUMNS[2:])
    for number, cells in table.rows.items():
        source = f"{file}, row {number}"
        name, action, label, finding, digest, label_options = (cells.get(column, "") for column in _COLUMNS)
        action = action.casefold().replace("-", " ")
        if not action:
            continue
        if action not in _ACTIONS:
            raise ValueError(f"{source}: the decision is '{action}', not one of {', '.join(_ACTIONS)}.")
        # An apostrophe keeps a spreadsheet from taking a label for a formula, a number or a date.
        label = label.removeprefix("'")
        if (action == RELABEL) != bool(label) or printable(label) != label:
            raise ValueError(f"{source}: relabel needs a label of one line, and no other decision takes one.")
        path = path_of.get(name) or path_of.get(_plain_spelling(name))
        if path is None:
            raise ValueError(f"{source}: the store has no file {name}. Is it the store that was reviewed?")
        findings = [kind for kind in _FINDINGS if simplify(kind) == simplify(finding)]
        if finding and not findings:
            raise ValueError(f"{source}: the finding is '{finding}', not one of {', '.join(_FINDINGS)}.")
        if action == DISMISS and not finding:
            findings = list(_FINDINGS)
        decisions.append(Decision(source, path, action, label, findings, digest, label_options))
    return decisions


def _paths_by_spelling(paths: Iterable[str]) -> dict[str, str | None]:
    """Return each path by its cell, and by its plain spelling unless another path has the same.

    Unlike in a table of labels, the end of a path is not enough, since a copy of the file could be meant.
    """
    by_cell = {decision_path_cell(path): path for path in paths}
    by_plain_spelling: dict[str, str | None] = {}
    for path in by_cell.values():
        plain = _plain_spelling(path)
        by_plain_spelling[plain] = None if plain in by_plain_spelling else path
    return by_plain_spelling | by_cell


def _plain_spelling(name: str) -> str:
    """Return a path with forward slashes and composed accents, and without margins or a leading "./"."""
    return clean_text(name).replace("\\", "/").removeprefix("./")


def given_label_options(*values: Any) -> dict[str, Any]:
    """Return those of the four arguments of `store_labels` that are not None, by their names."""
    return {name: value for name, value in zip(_LABEL_OPTIONS, values, strict=True) if value is not None}


def label_options_cell(given: dict[str, Any]) -> str:
    """Return the cell that tells `apply` where a review's labels came from. It is empty for folder names."""
    if "labels" in given:
        if not isinstance(given["labels"], str | os.PathLike):
            return _IN_MEMORY
        given = given | {"labels": str(Path(given["labels"]).absolute())}
    return json.dumps(given) if given else ""


def reviewed_label_options(decisions: list[Decision]) -> dict[str, Any]:
    """Return the arguments of `labels_of` that the review of some decisions was given."""
    cells = {decision.label_options for decision in decisions} - {""}
    try:
        (cell,) = cells or ["{}"]
        options = json.loads(cell)
        if options.keys() <= {*_LABEL_OPTIONS} and all(isinstance(v, str | int) for v in options.values()):
            return options
    except (AttributeError, ValueError):
        pass
    raise ValueError("The review was given labels that the decisions do not name. Give them as `labels`.")
