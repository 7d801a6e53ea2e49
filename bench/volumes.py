"""Time the relations of scans on one core, and try the check for swapped sides: python -m bench.volumes DATA

`DATA/volumes` holds `ct-ras.nii.gz` and `mr-lps.nii.gz`, which are TotalSegmentator's test files.
"""

import argparse
import itertools
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage, signal

import fhdgpu

from .datasets import organs
from .measures import median_seconds, print_table, run_command

FRACTIONS = (0.02, 0.2)


def cubes(count):
    """Return a label volume of cubes of 7³ voxels, 3 voxels apart."""
    side = round(count ** (1 / 3) + 0.49)
    numbers = np.arange(1, side**3 + 1).reshape(side, side, side)
    return np.kron(numbers * (numbers <= count), np.pad(np.ones((7, 7, 7), int), (0, 3)))


def directions_by_fft(labels):
    """Return each unordered pair's direction from SciPy's correlation of the bounding boxes, with voxels as points."""
    boxes = ndimage.find_objects(labels)
    crops = [(np.float32(labels[box] == label), box) for label, box in enumerate(boxes, 1) if box]
    sums = []
    for (a, a_box), (b, b_box) in itertools.combinations(crops, 2):
        offsets = np.ogrid[
            [slice(p.start - q.stop + 1, p.stop - q.start) for p, q in zip(a_box, b_box, strict=True)]
        ]
        squares = sum(np.float32(offset) ** 2 for offset in offsets).clip(1)
        weights = signal.fftconvolve(a, np.flip(b)) / (squares * np.sqrt(squares))
        sums.append([(weights * np.float32(offset)).sum() for offset in offsets])
    return np.divide(sums, np.linalg.norm(sums, axis=1, keepdims=True), dtype=float)


def timings(scan):
    """Yield each job's seconds, and for some the seconds of `directions_by_fft` and the greatest angle from it."""
    labels = np.asarray(nibabel.load(scan).dataobj)
    finer = labels.repeat(3, 0).repeat(3, 1).repeat(3, 2)
    for name, volume, has_peer in [
        ("the 41 structures of the CT", labels, True),
        ("the same with 27 times the voxels", finer, False),
        ("100 labels of 7³ voxels", cubes(100), True),
        ("316 labels of 7³ voxels", cubes(316), False),
        ("30 organs in 512 × 512 × 300", organs((300, 512, 512), 30), False),
    ]:
        ids = np.unique(volume)[1:]
        job = partial(fhdgpu.pairwise_volume_relations, volume, ids=ids, n_jobs=1)
        found = job().direction[np.triu_indices(len(ids), 1)]
        peer = "", ""
        if has_peer:
            angle = np.degrees(np.arccos(np.vecdot(found, directions_by_fft(volume)).min()))
            peer = median_seconds(partial(directions_by_fft, volume), 0), angle
        yield f"all pairs of {name}", median_seconds(job), *peer
    for name, options in ("", []), (" --claims left-right", ["--claims", "left-right"]):
        seconds = median_seconds(partial(run_command, "relate", scan, "--jobs", 1, *options), 0, 3)
        yield f"`fhdgpu relate CT{name}`", seconds, "", ""


def mislabelled(labels, source, target, fraction):
    """Yield six copies of a volume, in each of which one end of the structure `source` has the label `target`."""
    voxels = np.argwhere(labels == source)
    for axis, sign in itertools.product(range(3), (1, -1)):
        chosen = voxels[np.argsort(sign * voxels[:, axis], kind="stable")[: round(fraction * len(voxels))]]
        if len(chosen):
            changed = labels.copy()
            changed[tuple(chosen.T)] = target
            yield changed


def lungs():
    """Return a scan of two half ellipsoids that meet at the midline, with its names."""
    x, y, z = np.ogrid[-1:1:60j, -1:1:40j, -1:1:50j]
    labels = (x**2 + y**2 + z**2 < 1) * np.where(x < 0, 1, 2)
    return nibabel.Nifti1Image(labels.astype(np.uint8), np.eye(4)), {1: "lung_left", 2: "lung_right"}


def flagged_shares(folder, file):
    """Yield, for each kind of pair, how often it is flagged as it is, and with a fraction of one side mislabelled."""

    def check(labels, affine, names):
        nibabel.save(nibabel.Nifti1Image(labels, affine), file)
        return fhdgpu.check_claims(file, "left-right", names=names).to_pylist()

    cases = [("two halves that meet at the midline", *lungs())]
    for scan in sorted(folder.glob("*.nii.gz")):
        for row in fhdgpu.check_claims(scan, "left-right").to_pylist():
            kind = "kidneys" if "kidney" in row["a_label"] else "other pairs"
            cases.append((kind, nibabel.load(scan), {row["a"]: row["a_label"], row["b"]: row["b_label"]}))
    flagged, tried = Counter(), Counter()
    for (kind, image, names), fraction in itertools.product(cases, (0, *FRACTIONS)):
        labels = np.asarray(image.dataobj)
        changes = (mislabelled(labels, *pair, fraction) for pair in itertools.permutations(names))
        for volume in itertools.chain(*changes) if fraction else [labels]:
            flagged[kind, fraction] += not check(volume, image.affine, names)[0]["holds"]
            tried[kind, fraction] += 1
    for kind in dict.fromkeys(kind for kind, _ in tried):
        yield kind, *(f"{flagged[kind, part]} of {tried[kind, part]}" for part in (0, *FRACTIONS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["speed", "sides"])
    arguments = parser.parse_args()
    scans = arguments.data / "volumes"
    if arguments.only in (None, "speed"):
        print_table(["work", "seconds", "by SciPy's FFT", "degrees apart"], timings(scans / "ct-ras.nii.gz"))
    if arguments.only in (None, "sides"):
        with tempfile.TemporaryDirectory() as work:
            header = ["flagged", "unchanged", *(f"{fraction:.1%}" for fraction in FRACTIONS)]
            print_table(header, flagged_shares(scans, Path(work) / "scan.nii"))
