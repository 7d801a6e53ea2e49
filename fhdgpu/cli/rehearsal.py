"""Small calls that together run every CPU loop. Numba compiles a loop only once it sees its arguments' types."""

import numpy as np

import fhdgpu

from ..descriptors import METHODS, from_settings
from ..drawings import draw_butterflies

_IMAGES = [image for _, image in draw_butterflies(8)]


def describe() -> None:
    """Find objects, and describe them by every method."""
    fhdgpu.find_objects(_IMAGES[0], device="cpu")
    fhdgpu.FHD(object="whole", device="cpu").transform(_IMAGES)
    for method in METHODS:
        from_settings({"method": method}, device="cpu").fit_transform(_IMAGES)


def search() -> None:
    """Compare and search blends of the images' vectors, in single and double precision."""
    fhd = fhdgpu.FHD(fhdgpu.Segments(3), n_directions=60, device="cpu")
    # Search uses its lower bound and a shortlist only among this many rows.
    blends = np.random.default_rng(0).dirichlet(np.ones(len(_IMAGES)), 10_000) @ fhd.transform(_IMAGES)
    for rows in blends.astype(np.float32), blends:
        fhdgpu.chi2_distances(rows[:64], device="cpu")
        index = fhdgpu.Index(rows, fhd.metric, device="cpu").prepare()
        index.search(rows[:2], 2)
        fhdgpu.Index(rows, "l1", device="cpu").search(rows[:2], 2, shortlist=16)
        for metric in "l1", "cosine":
            fhdgpu.Index(rows[:64], metric, device="cpu").search(rows[:2], 2)
        index.search(rows[:16], 2, matching="optimal")
        index.search(rows[:2], 2, shortlist=16, rerank=True)


def relate() -> None:
    """Relate objects of every kind."""
    labels = _IMAGES[0][..., 1] // 64
    ragged = np.stack([labels == 1, labels == 2])
    # Solid masks are counted by another method than ragged ones.
    masks = ragged, np.ones((2, 256, 256), bool), ragged / 2, ragged / np.float32(2)
    boxes = [[0, 0, 2, 2], [1, 1, 4, 5]]
    polygons = [[[6, 3], [8, 3], [8, 5]], [[0, 0], [9, 0], [4, 3], [9, 9]]]
    frames = [("labels", labels), ("boxes", boxes), ("polygons", polygons)]
    for kind, objects in frames + [("masks", pair) for pair in masks]:
        fhdgpu.pairwise_relations(objects, kind=kind, device="cpu")
        for force in 0, "hybrid":
            fhdgpu.pairwise_force_histograms(objects, kind=kind, force=force, device="cpu")
    fhdgpu.pairwise_relations(polygons, kind="polygons", crs="EPSG:4326", device="cpu")
    scribbles = np.random.default_rng(0).random((2, 1000, 2))
    fhdgpu.pairwise_relations(scribbles, kind="polygons", n_directions=4, device="cpu")
    fhdgpu.relation_table(np.stack([labels, labels]), kind="labels", device="cpu")
    fhdgpu.relate_volumes(ragged / 2, ~ragged / 2, device="cpu")
    for argument, referent in masks:
        fhdgpu.force_histogram(argument, referent, device="cpu")
        fhdgpu.enlacement(argument, referent, device="cpu")


def detect() -> None:
    """Learn two views, and find them in a scene, by their pixels and by their regions alone."""
    for verify in True, False:
        fhdgpu.Detector(verify=verify, device="cpu").fit(_IMAGES[:2], [0, 1]).detect(np.hstack(_IMAGES[:3]))
