"""What the HTML reports share: filling in their Jinja templates, and writing a page with its CSV files."""

import base64
import hashlib
import html
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from ..outputs import ResultTable, check_not_an_input, check_replaceable, csv_bytes, output_file, printable

_MAX_TEXT_LENGTH = 200  # characters
_UNBROKEN_END = 7  # the last characters of a path, which hold its ending


def _html_text(value: Any) -> Markup:
    """Return a value as text that is safe in an element or a quoted attribute, shortened if it is very long.

    Every expression of a template passes through this. None gives no text.
    """
    if isinstance(value, Markup):
        return value
    shown = "" if value is None else printable(value)
    if len(shown) > _MAX_TEXT_LENGTH:
        shown = "…" + shown[-_MAX_TEXT_LENGTH:]
    return Markup(html.escape(shown))


def _path_markup(path: str) -> Markup:
    """Return a whole path as HTML whose lines break after a slash if they can, and never within its ending."""
    start, end = printable(path)[:-_UNBROKEN_END], printable(path)[-_UNBROKEN_END:]
    start = html.escape(start).replace("/", "/<wbr>")
    return Markup(f'<span class="path">{start}<span>{html.escape(end)}</span></span>')


def data_url(content: bytes, file_format: str) -> Markup:
    """Return a `data:` URL that holds an encoded image, whose format is "png" or "jpeg"."""
    return Markup(f"data:image/{file_format};base64,{base64.b64encode(content).decode()}")


def render_page(template: str, **values: Any) -> bytes:
    """Return the page that a file of the folder `templates` gives for these values."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_html_text,
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
    )
    environment.filters |= {
        "number": "{:,}".format,
        "path": _path_markup,
        "link": lambda name: Markup(f"./{quote(name, errors='surrogateescape')}"),
        "sha256": lambda script: base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment.get_template(template).render(values).strip().encode()


def check_report(files: Iterable[Path], overwrite: bool, labels: Any = None) -> None:
    """Refuse a report whose files would replace a user's, or the `labels`, which may be a corrected earlier table."""
    for file in files:
        check_not_an_input(file, labels)
        check_replaceable(file, overwrite)


def write_report(file: Path, page: bytes, tables: Mapping[Path, ResultTable], overwrite: bool) -> None:
    """Write a page and a CSV file for each table, or nothing if any would replace a file of the user's."""
    contents = {path: csv_bytes(table.csv_rows()) for path, table in tables.items()} | {file: page}
    check_report(contents, overwrite)
    for path, content in contents.items():
        with output_file(path, overwrite=True) as output:
            output.write(content)
