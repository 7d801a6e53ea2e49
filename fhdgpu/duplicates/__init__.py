"""Finding copies of images, which small signatures propose and aligned pixels confirm.

`finding` runs the steps on the files of a `listing`. `contents` reads each file once and takes its `signatures`, from
which `candidates` proposes pairs and `poses` aligns them roughly. `grouping` joins the pairs that `comparison`
confirms. `reproduction` alone decides that an edited file is not needed. The other modules each explain one kind of
difference.

A *content* is a distinct sequence of bytes, which several files may have. A *vote* between two images is 1 for the
first, −1 for the second, and 0 for neither.
"""

from .finding import find_duplicates, report_duplicates
from .listing import list_files, open_collection
from .results import Duplicate
from .table import duplicates_table
