"""Measure what re-ranking by diffusion gains and costs: python -m bench.reranking DATA STORES [SET...]

Each set is extracted into the folder STORES once, and evaluated leaving one image out. The settings of the diffusion
were tuned on Leeds and MPEG-7.
"""

import argparse
import time
from pathlib import Path

import fhdgpu

#: Each set's images, its masks and the invariance that suits it. COIL is thinned to a view every 30°.
SETS = {
    "leeds": ("leeds-butterfly/images", "leeds-butterfly/masks", "both"),
    "mpeg-7": ("mpeg-7", None, "both"),
    "leaves": ("leaves", None, "both"),
    "potato-leaves": ("potato-leaves", None, "none"),
    "catalogue": ("catalogue", None, "none"),
    "coil": ("coil-100", None, "none"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("stores", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--depth", type=int, help="in place of the default")
    options = parser.parse_args()
    print("| set | nearest neighbor | mean average precision | bull's-eye | core-seconds |")
    for name in options.sets:
        folder, masks, invariance = SETS[name]
        images = options.data / folder
        pattern = None
        if name == "coil":
            images = [path for angle in range(0, 360, 30) for path in images.glob(f"*__{angle}.webp")]
            pattern = r"(obj\d+)__"
        store = fhdgpu.extract(images, options.stores / f"{name}.fhd", masks=masks and options.data / masks)
        rows = []
        for rerank in (False, options.depth or True):
            start = time.process_time()
            scores = fhdgpu.evaluate(
                store, label_pattern=pattern, invariance=invariance, ranking=True, rerank=rerank
            )
            rates = (scores.recognition_rate, scores.mean_average_precision, scores.bulls_eye)
            rows.append([*(100 * rate for rate in rates), time.process_time() - start])
        cells = (f"{before:.1f} → {after:.1f}" for before, after in zip(*rows, strict=True))
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
