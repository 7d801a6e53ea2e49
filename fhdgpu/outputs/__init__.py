"""Writing results safely: atomically, never over a user's file, and with file names escaped."""

from .atomic import UNFINISHED, draft_of, replacing
from .guarded import check_not_an_input, check_replaceable, is_own_output, output_file
from .tables import ResultTable
from .text import csv_bytes, path_cell, printable, text_cell, unicode_name
