"""This package finds duplicates that are safe to delete: proposed by small signatures, and confirmed on aligned pixels.

`finding` runs the steps. `contents` reads each file once and takes its `signatures`, from which `candidates`
proposes pairs. `grouping` forms groups around the best copy, and asks `comparison` about each pair. The other
modules each explain one kind of difference between two images, or say which of two copies came first.

A *content* is a distinct sequence of bytes, which several files may have. A *vote* between two images is 1 for the
first, −1 for the second, and 0 for neither.
"""

from .finding import find_duplicates, report_duplicates
from .results import Duplicate, DuplicateReport
from .table import duplicates_table

__all__ = ["Duplicate", "DuplicateReport", "duplicates_table", "find_duplicates", "report_duplicates"]
