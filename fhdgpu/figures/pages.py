"""What the HTML reports share: escaping, tables, embedded images, and writing a page with its CSV files."""

import base64
import html
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ..outputs import check_replaceable, output_file, printable
from .canvas import write_figure

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #22262b; background: #fff; max-width: 62rem;
  margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2.2rem 0 .3rem } p { margin: .3rem 0 .8rem; color: #4a515a } img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .9rem; border-bottom: 1px solid #d5d9de; text-align: right }
.text { text-align: left; padding-left: 0; padding-right: 2rem; overflow-wrap: anywhere }
"""
# The page loads nothing and runs nothing, whatever a file name may hold.
_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MAX_TEXT_LENGTH = 200  # characters


def html_text(value: Any) -> str:
    """Return a value as text that is safe in an element or a quoted attribute, shortened if it is very long."""
    shown = printable(value)
    if len(shown) > _MAX_TEXT_LENGTH:
        shown = "…" + shown[-_MAX_TEXT_LENGTH:]
    return html.escape(shown)


def html_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Return a table of text and rates. Floats are rates, and are shown in percent with the highest in bold."""
    best_rate = max((value for row in rows for value in row if isinstance(value, float)), default=None)

    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return f'<td class="text">{html_text(value)}</td>'
        percent = f"{100 * value:.1f}"
        return f"<td><b>{percent}</b></td>" if value == best_rate else f"<td>{percent}</td>"

    def heading(name: str, first_value: Any) -> str:
        attribute = "" if isinstance(first_value, float) else ' class="text"'
        return f"<th{attribute}>{html_text(name)}</th>"

    first_row = rows[0] if rows else header
    headings = "".join(map(heading, header, first_row))
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return f"<table><tr>{headings}</tr>{body}</table>"


def data_url(content: bytes, file_format: str) -> str:
    """Return a `data:` URL that holds an encoded image, whose format is "png" or "jpeg"."""
    return f"data:image/{file_format};base64,{base64.b64encode(content).decode()}"


def html_figure(figure: Figure, description: str, file_format: str = "png") -> str:
    """Return an `<img>` element with a Matplotlib figure embedded in it, and `description` as its alt text."""
    content = io.BytesIO()
    write_figure(figure, content, file_format)
    return f'<img alt="{html_text(description)}" src="{data_url(content.getvalue(), file_format)}">'


def html_page(title: str, elements: Iterable[str], style: str = "") -> bytes:
    """Return a self-contained page with a heading, the HTML `elements`, and the added CSS `style`."""
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">'
        f"<title>{html_text(title)}</title><style>{_STYLE}{style}</style>"
    )
    body = f"<h1>{html_text(title)}</h1>{''.join(elements)}"
    return f'<!doctype html><html lang="en"><head>{head}</head><body>{body}</body></html>'.encode()


def write_files(files: Mapping[Path, bytes], overwrite: bool) -> None:
    """Write a report's files, or none if any would replace a file of the user's."""
    for path in files:
        check_replaceable(path, overwrite)
    for path, content in files.items():
        with output_file(path, overwrite=True) as file:
            file.write(content)
