"""Record EDISON's regions for the images of tests/layers/test_edison.py: python -m bench.edison_reference PEERS"""

import sys
from pathlib import Path

import numpy as np

from tests.layers.test_edison import CASES, RECORDED, photograph

from .peers import Original

NO_SPEEDUP = 0


def main():
    """Save two label maps for each case: EDISON's without its speed-up, and with it, as by default."""
    segment = Original(Path(sys.argv[1])).segment
    label_maps = {}
    for name, settings in CASES.items():
        _, exact, _ = segment(photograph(name), *settings, NO_SPEEDUP)
        _, sped_up, _ = segment(photograph(name), *settings)
        label_maps[name] = np.array([exact, sped_up], np.uint16)
    np.savez_compressed(RECORDED, **label_maps)


if __name__ == "__main__":
    main()
