"""Writing files and text safely: whole or not at all, never over a user's file, and with names kept as text."""

from .atomic import UNFINISHED, draft_of, replacing
from .guarded import check_replaceable, output_file
from .text import csv_bytes, path_cell, printable, text_cell

__all__ = [
    "UNFINISHED",
    "check_replaceable",
    "csv_bytes",
    "draft_of",
    "output_file",
    "path_cell",
    "printable",
    "replacing",
    "text_cell",
]
