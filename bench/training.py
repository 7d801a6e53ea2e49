"""The experiment of docs/guides/pytorch.md, with that page's own code, for each loss and several seeds.

python -m bench.training [SEEDS]
"""

import functools
import re
import sys
from pathlib import Path

import numpy as np

import fhdgpu

from .measures import print_table

PAGE = Path(__file__).parents[1] / "docs" / "guides" / "pytorch.md"
KINDS = ("whole", "parts")


def rows(n_seeds):
    """Yield each loss's mean score and range over the seeds, for each kind of object."""
    page = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), page)
    losses = {
        "none": lambda a, b: 0,
        "centroids": page["centroid_loss"],
        "`relation_loss`": functools.partial(fhdgpu.relation_loss, direction="above"),
        "`relation_loss`, `force=2`": functools.partial(fhdgpu.relation_loss, direction="above", force=2),
    }
    for name, loss in losses.items():
        scores = [[page["train"](kind, loss, seed) for seed in range(10, 10 + n_seeds)] for kind in KINDS]
        yield [name, *(f"{np.mean(own):.2f} ({min(own):.2f} to {max(own):.2f})" for own in scores)]


if __name__ == "__main__":
    print_table(["spatial loss", *KINDS], rows(int(sys.argv[1]) if len(sys.argv) > 1 else 5))
