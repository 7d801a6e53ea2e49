"""Every public call that takes GPU data, on small inputs, for the tests of streams and of budgets."""

import functools
from typing import NamedTuple

import numpy as np

import fhdgpu
from fhdgpu.classification import Classifier
from tests import pictures

RNG = np.random.default_rng(0)
ROWS = RNG.random((2, 6, 12), np.float32)
MASKS = RNG.random((2, 6, 7)) > 0.6
LABELS = RNG.integers(0, 3, (2, 6, 7))
BOXES = np.array([[[0, 0, 2, 2], [4, 0, 6, 2]], [[0, 0, 2, 3], [1, 4, 3, 6]]], float)
TRIANGLES = np.array([[[0, 0], [4, 0], [0, 4]], [[6, 0], [9, 0], [9, 4]]], float)
IMAGES = np.stack([pictures.specimen(RNG, 12) for _ in range(2)]).astype(np.float32) / 255
FEW_DIRECTIONS = {"n_directions": 4}


def small_fhd(*layering, **settings):
    """Return an FHD with few directions."""
    return fhdgpu.FHD(*layering, **FEW_DIRECTIONS, **settings)


def relation_values(relation):
    """Return a few of a relation's arrays."""
    return [relation.above, relation.angle, relation.strength]


def search(queries, rows, device, **options):
    """Build an index of `rows`, and return the arrays of a search in it."""
    return list(fhdgpu.Index(rows, device=device).search(queries, 2, **options))


@functools.cache
def fitted_detector():
    """Return a detector that knows the first image."""
    return fhdgpu.Detector(device="cpu").fit([IMAGES[0]], [0])


def detect(scene, device):
    """Return the masks of that detector's detections in a scene."""
    return [found.mask for found in fitted_detector().set_params(device=device).detect(scene)]


def classify(vectors, queries, device):
    """Fit a classifier of two classes, and return its probabilities for the queries."""
    classifier = Classifier(small_fhd(fhdgpu.Segments(2)), device=device)
    return classifier.fit(vectors, [0, 1] * 3).predict_proba(queries)


def learn_views(a, b, device):
    """Fit a detector on two views, and return one of its estimates."""
    detector = fhdgpu.Detector(device=device).fit([a, b], [0, 1])
    return np.array(detector.estimates_.most_distance)


# Each entry is a function of two arrays and a device, and then those two arrays.
CALLS = {
    "chi2_distances": (lambda a, b, device: fhdgpu.chi2_distances(a, b, device=device), ROWS),
    "chi2_distances with rtol": (
        lambda a, b, device: fhdgpu.chi2_distances(a, b, rtol=0.01, device=device),
        ROWS,
    ),
    "chi2_features": (lambda a, b, device: fhdgpu.chi2_features(a, device=device), ROWS),
    "chi2_kernel": (lambda a, b, device: fhdgpu.chi2_kernel(a, b[::2], device=device), ROWS),
    "FHD.distances": (
        lambda a, b, device: small_fhd(fhdgpu.Segments(2), device=device).distances(a, b, invariance="mode"),
        ROWS,
    ),
    "Index.search": (search, ROWS),
    "Index.search with a shortlist": (functools.partial(search, shortlist=6), ROWS),
    "Index.search in blocks": (lambda a, b, device: search(a, [a, b[::2]], device), ROWS),
    "Index.all_neighbors": (
        lambda a, b, device: list(fhdgpu.Index([a, b], device=device).all_neighbors(2)),
        ROWS,
    ),
    "Index.subset": (
        lambda a, b, device: list(fhdgpu.Index(b, device=device).subset(np.arange(6) > 1).search(a, 2)),
        ROWS,
    ),
    "Index.vectors": (lambda a, b, device: fhdgpu.Index([a, b], device=device).vectors([7, 0]), ROWS),
    "Index.distances": (lambda a, b, device: fhdgpu.Index(a, device=device).distances(b), ROWS),
    "force_histogram": (
        lambda a, b, device: fhdgpu.force_histogram(a, b, device=device, **FEW_DIRECTIONS),
        MASKS,
    ),
    "force_histogram of memberships": (
        lambda a, b, device: fhdgpu.force_histogram(a, b, device=device, **FEW_DIRECTIONS),
        MASKS.astype(np.float16) / 2,
    ),
    "pairwise_force_histograms": (
        lambda a, b, device: fhdgpu.pairwise_force_histograms([a, b], device=device, **FEW_DIRECTIONS),
        MASKS,
    ),
    **{
        f"pairwise_force_histograms of {kind}": (
            lambda a, b, device, kind=kind: fhdgpu.pairwise_force_histograms(
                [a, b], kind=kind, device=device, **FEW_DIRECTIONS
            ),
            data,
        )
        for kind, data in (("labels", LABELS), ("boxes", BOXES), ("polygons", TRIANGLES))
    },
    "relate": (lambda a, b, device: fhdgpu.relate(a, b, device=device, **FEW_DIRECTIONS).histogram, MASKS),
    "pairwise_relations": (
        lambda a, b, device: relation_values(
            fhdgpu.pairwise_relations([a, b], device=device, **FEW_DIRECTIONS)
        ),
        MASKS,
    ),
    "volume_force_histogram": (
        lambda a, b, device: fhdgpu.volume_force_histogram(a[None], b[None], directions=6, device=device),
        MASKS,
    ),
    "relate_volumes": (
        lambda a, b, device: fhdgpu.relate_volumes(a[None], b[None], device=device).direction,
        MASKS,
    ),
    "pairwise_volume_force_histograms": (
        lambda a, b, device: fhdgpu.pairwise_volume_force_histograms(a[None], directions=6, device=device),
        LABELS,
    ),
    "pairwise_volume_relations": (
        lambda a, b, device: fhdgpu.pairwise_volume_relations(a[None], device=device).strength,
        LABELS,
    ),
    "relate of boxes": (
        lambda a, b, device: fhdgpu.relate(a, b, device=device, **FEW_DIRECTIONS).degree(30),
        BOXES,
    ),
    "relation_table": (
        lambda a, b, device: fhdgpu.relation_table([a, b], device=device, **FEW_DIRECTIONS)[
            "angle"
        ].to_numpy(),
        MASKS,
    ),
    "check_claims": (
        lambda a, b, device: fhdgpu.check_claims([a, b], [(0, "overlapping", 1)], device=device)[
            "degree"
        ].to_numpy(),
        MASKS,
    ),
    "enlacement": (lambda a, b, device: fhdgpu.enlacement(a, b, device=device, **FEW_DIRECTIONS), MASKS),
    "interlacement": (
        lambda a, b, device: fhdgpu.interlacement(a, b, device=device, **FEW_DIRECTIONS),
        MASKS,
    ),
    "Relation": (lambda a, b, device: relation_values(fhdgpu.Relation(a)[1:]), ROWS),
    "find_objects": (lambda a, b, device: fhdgpu.find_objects(a, device=device), IMAGES),
    "mean_shift": (lambda a, b, device: fhdgpu.mean_shift(a, min_size=3, device=device), IMAGES),
    "FHD.transform": (lambda a, b, device: small_fhd(device=device).transform([a, b]), IMAGES),
    "FHD.transform of an iterator": (
        lambda a, b, device: small_fhd(device=device).transform(iter([a, b])),
        IMAGES,
    ),
    "FHD.transform of a masked batch": (
        lambda a, b, device: small_fhd(device=device).transform(fhdgpu.Masked(a[None], b[None, :, :, 0])),
        IMAGES,
    ),
    "FHD.transform with alpha": (
        lambda a, b, device: small_fhd(device=device).transform([a[..., :2], b[..., 0]]),
        IMAGES,
    ),
    "FHD.fit": (
        lambda a, b, device: small_fhd(fhdgpu.Palette(2), device=device).fit_transform([a, b]),
        IMAGES,
    ),
    **{
        f"{name}.transform": (
            lambda a, b, device, name=name: getattr(fhdgpu, name)(device=device).transform([a, b]),
            IMAGES,
        )
        for name in ("ColorHistogram", "Compass", "GFD")
    },
    "DenseSIFT.transform": (lambda a, b, device: fhdgpu.DenseSIFT().transform([a, b]), IMAGES),
    "Classifier": (classify, ROWS),
    "Embedding": (lambda a, b, device: fhdgpu.Embedding(2, device=device).fit(b).transform(a), ROWS),
    "Detector.fit": (learn_views, IMAGES),
    "Detector.detect": (lambda a, b, device: detect(a, device), IMAGES),
}
# These return NumPy arrays even for arguments on a GPU.
RETURN_TO_HOST = {
    "relation_table",
    "check_claims",
    "Classifier",
    "Detector.fit",
    "DenseSIFT.transform",
    "Index.distances",
    "Index.vectors",
}
# These take so long that they are tested in fewer combinations.
SLOW = {"Detector.detect", "Detector.fit"}
# These ignore their second array.
TAKE_ONE_ARRAY = {
    "pairwise_volume_force_histograms",
    "pairwise_volume_relations",
    "find_objects",
    "Relation",
    "mean_shift",
}
# These read files, or pass their arrays straight to a call above.
NOT_CALLED = {
    "Network",
    "CompositeNetwork",
    "suspect_labels",
    "review",
    "neighbor_table",
    "ClusterIndex",
    "evaluate",
    "tune",
    "extract",
    "find_duplicates",
}


class Budget(NamedTuple):
    """This is the most that one of `CALLS` may ask of the host, with its checks of values and any building of
    an index.
    """

    work: int  # launches and array operations
    synchronizations: int
    uploads: int


BUDGETS = {
    "chi2_distances": Budget(5, 2, 1),
    "chi2_distances with rtol": Budget(9, 2, 1),
    "chi2_features": Budget(2, 1, 1),
    "chi2_kernel": Budget(10, 2, 1),
    "FHD.distances": Budget(19, 2, 1),
    "Index.search": Budget(15, 4, 1),
    "Index.search with a shortlist": Budget(26, 7, 5),
    "Index.search in blocks": Budget(41, 13, 3),
    "Index.all_neighbors": Budget(58, 17, 6),
    "Index.subset": Budget(15, 4, 2),
    "Index.vectors": Budget(13, 6, 3),
    "Index.distances": Budget(10, 5, 2),
    "force_histogram": Budget(12, 2, 1),
    "force_histogram of memberships": Budget(47, 12, 1),
    "pairwise_force_histograms": Budget(9, 1, 1),
    "pairwise_force_histograms of labels": Budget(13, 5, 3),
    "pairwise_force_histograms of boxes": Budget(1, 2, 1),
    "pairwise_force_histograms of polygons": Budget(1, 2, 1),
    "relate": Budget(20, 8, 2),
    "pairwise_relations": Budget(16, 7, 5),
    "volume_force_histogram": Budget(39, 8, 0),
    "relate_volumes": Budget(12, 8, 2),
    "pairwise_volume_force_histograms": Budget(28, 3, 2),
    "pairwise_volume_relations": Budget(0, 1, 2),
    "relate of boxes": Budget(3, 6, 3),
    "relation_table": Budget(15, 7, 1),
    "check_claims": Budget(15, 7, 1),
    "enlacement": Budget(18, 2, 3),
    "interlacement": Budget(33, 2, 6),
    "Relation": Budget(4, 3, 3),
    "find_objects": Budget(16, 4, 2),
    "mean_shift": Budget(29, 3, 2),
    "FHD.transform": Budget(42, 5, 1),
    "FHD.transform of an iterator": Budget(42, 5, 1),
    "FHD.transform of a masked batch": Budget(33, 5, 2),
    "FHD.transform with alpha": Budget(50, 6, 3),
    "FHD.fit": Budget(67, 13, 2),
    "ColorHistogram.transform": Budget(29, 5, 1),
    "Compass.transform": Budget(22, 6, 1),
    "GFD.transform": Budget(28, 6, 2),
    "DenseSIFT.transform": Budget(15, 6, 1),
    "Classifier": Budget(1, 4, 1),
    "Embedding": Budget(1, 4, 1),
    "Detector.fit": Budget(21, 8, 1),
    "Detector.detect": Budget(8, 3, 0),
}
