"""The options that choose the columns of a table of labels."""

from typing import Annotated

import typer

FileColumn = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="The column of file names in --labels: a heading, or a number from 1."
    ),
]
LabelColumn = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of labels in --labels: a heading, or a number from 1."),
]
