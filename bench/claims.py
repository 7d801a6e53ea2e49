"""Compare the rules for claims with GenEval's and T2I-CompBench's: python -m bench.claims DATA [--peers DIR]

`--peers` holds `Visual-Relationship-Detection/`, the repository of Lu and others, whose test set has the pairs that
people called near, next to and on. The two peers' rules are restated here from their sources, for one pair at a time,
as they apply them.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.io import loadmat

import fhdgpu

from .measures import median_seconds, print_table
from .relations import ONE_CORE, SIDES, read_halves

# The unit vector of each side, with y pointing down.
AXES = dict(zip(SIDES, np.array([[1, 0], [0, -1], [-1, 0], [0, 1]]), strict=True))


def geneval(a, b, side):
    """Return whether the centers' offset, less a tenth of the boxes' sizes, is over half its length toward a side."""
    offset = (a[:2] + a[2:] - b[:2] - b[2:]) / 2
    margin = 0.1 * (a[2:] - a[:2] + b[2:] - b[:2])
    return AXES[side] @ offset - np.abs(AXES[side]) @ margin > 0.5 * np.hypot(*offset)


def compbench(a, b, side):
    """Return the score: 0 unless the centers' offset is mostly toward a side, and else 0.1 / IoU up to 1."""
    offset = a[:2] + a[2:] - b[:2] - b[2:]
    if AXES[side] @ offset <= abs(AXES[side][::-1] @ offset):
        return 0
    common = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return 0.1 / max(common / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common), 0.1)


RULES = {
    "fhdgpu": lambda a, b, side: fhdgpu.relate(a, b, kind="boxes", **ONE_CORE).holds(side),
    "GenEval": lambda a, b, side: [geneval(*pair, side) for pair in zip(a, b, strict=True)],
    "T2I-CompBench, a score of ½ or more": lambda a, b, side: [
        compbench(*pair, side) >= 0.5 for pair in zip(a, b, strict=True)
    ],
    "T2I-CompBench, a full score": lambda a, b, side: [
        compbench(*pair, side) == 1 for pair in zip(a, b, strict=True)
    ],
}


def side_rates(data):
    """Yield how often each rule accepts people's side, its opposite, and a perpendicular one, on average."""
    halves = read_halves(data)
    everything = tuple(map(np.concatenate, zip(*halves.values(), strict=True)))
    for rule, accepts in RULES.items():
        for name, (words, a, b) in (halves | {"all": everything}).items():
            rates = []
            for number, side in enumerate(SIDES):
                said = words == side
                same, turned, opposite, turned_back = (
                    np.array(accepts(a[said], b[said], SIDES[(number + turn) % 4])) for turn in range(4)
                )
                rates.append([same.mean(), opposite.mean(), (turned | turned_back).mean()])
            yield rule, name, *(f"{100 * rate:.1f}" for rate in np.mean(rates, axis=0))


def other_rates(folder):
    """Yield how often people's "near", "next to" and "on" hold, and how often for any pair in the same images."""
    truth = loadmat(folder / "evaluation/gt.mat")
    names = np.concatenate(loadmat(folder / "data/relationListN.mat")["relationListN"].ravel())
    triples, a, b = (
        [table for table in truth[key].ravel() if table.size]
        for key in ("gt_tuple_label", "gt_sub_bboxes", "gt_obj_bboxes")
    )
    words = names[np.concatenate(triples)[:, 1] - 1]
    described = fhdgpu.relate(np.concatenate(a), np.concatenate(b), kind="boxes")
    frames = [np.unique(np.concatenate(boxes), axis=0) for boxes in zip(a, b, strict=True)]
    others = [
        found[~np.eye(len(found.main), dtype=bool)]
        for found in fhdgpu.pairwise_relations(frames, kind="boxes")
    ]
    for word in "near", "next to", "on":
        rates = described.holds(word)[words == word], np.concatenate([found.holds(word) for found in others])
        yield word, len(rates[0]), *(f"{100 * rate.mean():.1f}" for rate in rates)


def file_times():
    """Yield the time of `check_claims` for COCO results with five boxes and one claim for each image."""
    rng = np.random.default_rng(0)
    for n_images in 10, 1000, 10_000:
        boxes = rng.uniform(20, 300, (n_images, 5, 4))
        results = [
            {"image_id": image, "label": f"thing {number}", "bbox": boxes[image, number].tolist()}
            for image, number in np.ndindex(n_images, 5)
        ]
        claims = [(image, "thing 0", SIDES[image % 4], "thing 1") for image in range(n_images)]

        def check(results=results, claims=claims):
            return fhdgpu.check_claims({"annotations": results}, claims, **ONE_CORE)

        yield n_images, 1e6 * median_seconds(check, least=3) / n_images


def main():
    """Print the tables about claims in docs/relations.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path)
    options = parser.parse_args()
    header = ["rule", "pairs", "people's side, %", "opposite", "perpendicular"]
    print_table(header, side_rates(options.data))
    print_table(["images", "µs an image, with reading"], file_times())
    if options.peers:
        rates = other_rates(options.peers / "Visual-Relationship-Detection")
        print_table(["people said", "pairs", "accepted, %", "of all pairs, %"], rates)


if __name__ == "__main__":
    main()
