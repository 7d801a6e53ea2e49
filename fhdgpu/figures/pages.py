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
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LONGEST_TEXT = 200  # characters


def text(value: Any) -> str:
    """Return a value as text that is safe in an element or a quoted attribute, shortened if it is very long."""
    shown = printable(value)
    return html.escape(shown if len(shown) <= _LONGEST_TEXT else "…" + shown[-_LONGEST_TEXT:])


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Return a table of text and rates. Rates are floats, and are shown in percent, the best in bold."""
    best = max((cell for row in rows for cell in row if isinstance(cell, float)), default=None)

    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return f'<td class="text">{text(value)}</td>'
        return f"<td><b>{100 * value:.1f}</b></td>" if value == best else f"<td>{100 * value:.1f}</td>"

    def heading(name: str, example: Any) -> str:
        return (
            f"<th>{text(name)}</th>" if isinstance(example, float) else f'<th class="text">{text(name)}</th>'
        )

    head = "".join(map(heading, header, rows[0] if rows else header))
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def data_url(content: bytes, kind: str) -> str:
    """Return an encoded image of the format `kind` as a URL that holds it."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def figure_image(figure: Figure, description: str, kind: str = "png") -> str:
    """Return an image element that holds a figure."""
    content = io.BytesIO()
    write_figure(figure, content, kind)
    return f'<img alt="{text(description)}" src="{data_url(content.getvalue(), kind)}">'


def page(title: str, parts: Iterable[str], style: str = "") -> bytes:
    """Return a self-contained page with a heading and the HTML `parts`."""
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{text(title)}</title><style>{_STYLE}{style}</style>"
    )
    body = f"<h1>{text(title)}</h1>{''.join(parts)}"
    return f'<!doctype html><html lang="en"><head>{head}</head><body>{body}</body></html>'.encode()


def write_files(files: Mapping[Path, bytes], overwrite: bool) -> None:
    """Write a report's files, or none if any would replace a file of the user's."""
    for path in files:
        check_replaceable(path, overwrite)
    for path, content in files.items():
        with output_file(path, overwrite=True) as file:
            file.write(content)
