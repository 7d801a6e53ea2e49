"""The experiments of the color FHD paper, on any labelled collection.

The paper is Clément, Garnier, Kurtz and Wendling, "Color Object Recognition based on Spatial Relations between
Image Layers". Every recognition rate is that of the nearest neighbor, leaving one image out.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..descriptors import FHD, GFD, ColorHistogram, DenseSIFT, Descriptor, describe_objects, loader_for
from ..distances import MATCHINGS
from ..images import Objects
from ..inputs import Entry, Inputs, images_of
from ..labels import labels_of
from ..layers import Levels, Segments
from ..runtime import Backend, to_host
from .scores import Evaluation, number_as_text

#: The numbers of layers in the columns of the paper's Tables 1 and 2.
LAYER_COUNTS = (2, 3, 4, 5, 6)
#: The number of layers in the paper's figures by class.
SHOWN_LAYERS = 3
#: Every pair of images is compared some forty times, and by dense SIFT, so the time grows quadratically.
MAX_IMAGES = 10_000

_LEVELS = "Gray level sets"
#: The rows of Table 1 that use mean shift, with their range radii.
_MEAN_SHIFT_ROWS = {f"Mean shift, range radius {radius}": radius for radius in (4, 8, 12)}
#: The row of Table 1 that the paper's other experiments use.
_MAIN_ROW = next(iter(_MEAN_SHIFT_ROWS))
_DEFAULT = "FHD, default (composite)"
_SIFT = "Dense SIFT"
_ALPHAS = np.linspace(0, 1, 51)
_Z_95 = 1.96  # 95% of a normal distribution lies within this many standard deviations.
_MAX_EXAMPLE_QUERIES = 5
_N_EXAMPLE_NEIGHBORS = 8
# Progress counts each image once in each stage: describing, Tables 1 and 2, and Table 3.
_N_STAGES = 3

#: A descriptor's name in a study: that of a baseline, or a row of Table 1 and a number of layers.
_Key = str | tuple[str, int]


class BestAlpha(NamedTuple):
    """The weight α of shapes against spatial relations at which one class is recognized best."""

    alpha: float
    recognition_rate: float
    recognition_rate_at_half: float


class RetrievalExamples(NamedTuple):
    """A few queries with their nearest images, all as positions in `Study.entries`."""

    queries: np.ndarray  # (queries,)
    neighbors: np.ndarray  # (queries, neighbors), nearest first
    distances: np.ndarray  # (queries, neighbors)


class Lead(NamedTuple):
    """By how much the best method's recognition rate exceeds the second best's."""

    winner: str
    runner_up: str
    margin: float
    interval: tuple[float, float]  # the margin's 95% confidence interval


@dataclass
class Study:
    """The results of `run_study`."""

    #: The images that took part.
    entries: list[Entry]
    classes: list[str]
    #: Each image's class, as a position in `classes`.
    truth: np.ndarray
    #: The path of each image that was left out, with the cause.
    skipped: list[tuple[str, str]]
    #: Tables 1 and 2. Each row has an evaluation for each of `LAYER_COUNTS`.
    decompositions: dict[str, list[Evaluation]] = field(default_factory=dict)
    matchings: dict[str, list[Evaluation]] = field(default_factory=dict)
    #: Table 3.
    methods: dict[str, Evaluation] = field(default_factory=dict)
    #: By class.
    alphas: dict[str, BestAlpha] = field(default_factory=dict)
    #: By method.
    retrievals: dict[str, RetrievalExamples] = field(default_factory=dict)

    def score(self, distances: np.ndarray) -> Evaluation:
        """Evaluate an (images, images) matrix by leaving one out. Its diagonal is overwritten with `inf`."""
        np.fill_diagonal(distances, np.inf)
        return Evaluation(self.classes, self.truth, self.truth[distances.argmin(axis=1)])

    def lead(self) -> Lead:
        """Compare the two best methods of Table 3.

        Both label the same images, so the interval is that of Agresti and Min (2005) for paired proportions: Wald's,
        after adding half an image to each of the four outcomes. It takes the images for independent.
        """
        winner, runner_up, *_ = sorted(self.methods, key=lambda name: -self.methods[name].recognition_rate)
        first, second = (self.methods[name].predicted == self.truth for name in (winner, runner_up))
        gain = int(first.sum() - second.sum())
        n_images = len(self.truth) + 2
        deviation = math.sqrt(np.count_nonzero(first != second) + 1 - gain**2 / n_images)
        low, high = ((gain + z * deviation) / n_images for z in (-_Z_95, _Z_95))
        return Lead(winner, runner_up, gain / len(self.truth), (low, min(high, 1)))


def run_study(
    images: Any,
    masks: Any,
    label_options: dict[str, Any],
    progress: Callable[[int, int], None],
    **settings: Any,
) -> Study:
    """Run the paper's experiments on folders, images or archives.

    `masks` is as in `extract`, and `label_options` are the arguments of `labels_of`. `settings` are the
    descriptors' `object`, `device` and `n_jobs`.
    """
    inputs = Inputs(images, masks)
    listed = list(inputs.entries())
    if not 0 < len(listed) <= MAX_IMAGES:
        raise ValueError(
            f"A study takes from 1 to {MAX_IMAGES:,} images, not {len(listed):,}. For more, "
            "use `extract` and `evaluate`."
        )
    listed_labels = labels_of([entry.path for entry in listed], inputs.folder, **label_options)
    label_of = {}
    skipped = []
    for entry, label in zip(listed, listed_labels, strict=True):
        if entry.problem or label is None:
            skipped.append((entry.path, entry.problem or "no label"))
        else:
            label_of[entry] = label
    number_as_text(label_of.values())  # This refuses a single class before the long work.

    n_steps = _N_STAGES * len(listed)
    descriptors = _descriptors(settings)
    sift = DenseSIFT(n_jobs=settings.get("n_jobs"))
    entries, vectors = _describe(
        list(label_of), descriptors, sift, skipped, lambda done: progress(done, n_steps)
    )
    classes, truth = number_as_text(label_of[entry] for entry in entries)
    study = Study(entries, classes, truth, skipped)

    def distances(key: _Key, **options: Any) -> np.ndarray:
        return descriptors[key].distances(np.array(vectors[key]), **options)

    _compare_decompositions(study, distances)
    shape_distances = distances((_MAIN_ROW, SHOWN_LAYERS), alpha=1)
    spatial_distances = distances((_MAIN_ROW, SHOWN_LAYERS), alpha=0)
    study.alphas = _best_alphas(study, shape_distances, spatial_distances)
    del shape_distances, spatial_distances  # Each may hold 400 MB.
    progress(2 * len(listed), n_steps)

    # More votes mean a nearer image.
    study.methods[_SIFT] = study.score(-sift.votes(vectors[_SIFT]).astype(np.float32))
    _compare_methods(study, distances)
    progress(n_steps, n_steps)
    return study


def _descriptors(settings: dict[str, Any]) -> dict[_Key, Descriptor]:
    """Return the baselines, the default descriptor, and a descriptor for each cell of Table 1."""
    descriptors: dict[_Key, Descriptor] = {
        "GFD": GFD(**settings),
        "Color histogram": ColorHistogram(**settings),
        _DEFAULT: FHD(**settings),
    }
    for n_layers in LAYER_COUNTS:
        descriptors[_LEVELS, n_layers] = FHD(Levels(n_layers), **settings)
        for row, radius in _MEAN_SHIFT_ROWS.items():
            descriptors[row, n_layers] = FHD(Segments(n_layers, range_radius=radius), **settings)
    return descriptors


def _describe(
    entries: Sequence[Entry],
    descriptors: dict[_Key, Descriptor],
    sift: DenseSIFT,
    skipped: list[tuple[str, str]],
    progress: Callable[[int], None],
) -> tuple[list[Entry], dict[_Key, list[np.ndarray]]]:
    """Return the images that could be described, and their vectors or SIFT features by descriptor.

    Each file is read once, and mean shift runs once for each radius. The images that fail are appended to `skipped`.
    `progress` gets the number of images that are done.
    """

    def describe_batch(backend: Backend, objects: Objects) -> dict[_Key, Any]:
        vectors: dict[_Key, Any] = {_SIFT: sift._describe(backend, objects)}
        regions_by_radius = {}
        for key, descriptor in descriptors.items():
            if isinstance(descriptor, FHD) and isinstance(descriptor.layering, Segments):
                segments = descriptor.layering
                radius = segments.range_radius
                if radius not in regions_by_radius:
                    regions_by_radius[radius] = segments._find_regions(backend, objects.pixels)
                layers = segments._group_regions(backend, objects.pixels, regions_by_radius[radius])
                vectors[key] = to_host(descriptor._vectors_of_layers(backend, layers))
            else:
                vectors[key] = to_host(describe_objects(descriptor, backend, objects))
        return vectors

    described = []
    vectors: dict[_Key, list[np.ndarray]] = defaultdict(list)
    # The slowest descriptor decides the size of the batches. Dense SIFT runs on the host, and needs all its threads.
    loader = replace(loader_for(descriptors[_MAIN_ROW, SHOWN_LAYERS]), gains_on_gpu=False)
    for batch in loader.batches(images_of(entries), describe_batch):
        described += [entries[position] for position in batch.positions]
        skipped += [(entries[failure.position].path, failure.cause) for failure in batch.failures]
        for key in batch.objects if len(batch.positions) else ():
            vectors[key].extend(batch.objects[key])
        progress(len(described) + len(skipped))
    return described, vectors


def _compare_decompositions(study: Study, distances: Callable[..., np.ndarray]) -> None:
    """Fill in Tables 1 and 2. `distances(key, **options)` gives a descriptor's distances between all images."""

    @functools.cache  # The two tables have a row in common.
    def score_row(row: str, matching: str) -> list[Evaluation]:
        return [study.score(distances((row, n_layers), matching=matching)) for n_layers in LAYER_COUNTS]

    study.decompositions = {row: score_row(row, "aligned") for row in (_LEVELS, *_MEAN_SHIFT_ROWS)}
    study.matchings = {matching: score_row(_MAIN_ROW, matching) for matching in MATCHINGS}


def _compare_methods(study: Study, distances: Callable[..., np.ndarray]) -> None:
    """Add the baselines, the best FHD of Table 1 and the default to Table 3, with examples for both FHDs."""
    for baseline in "GFD", "Color histogram":
        study.methods[baseline] = study.score(distances(baseline))
    rates = {
        (row, n_layers): evaluation.recognition_rate
        for row, evaluations in study.decompositions.items()
        for n_layers, evaluation in zip(LAYER_COUNTS, evaluations, strict=True)
    }
    best_row, best_n_layers = max(rates, key=rates.__getitem__)
    fhds: dict[str, _Key] = {
        f"FHD, the best of Table 1 ({best_row.lower()}, N = {best_n_layers})": (best_row, best_n_layers),
        _DEFAULT: _DEFAULT,
    }
    for name, key in fhds.items():
        matrix = distances(key)
        study.methods[name] = study.score(matrix)
        study.retrievals[name] = _retrieval_examples(study, matrix)
    study.methods[f"{_DEFAULT}, any turn or mirror"] = study.score(distances(_DEFAULT, invariance="both"))


def _retrieval_examples(study: Study, distances: np.ndarray) -> RetrievalExamples:
    """Return the neighbors of the first image of a few evenly spaced classes. The diagonal must be `inf`."""
    _, first_of_each_class = np.unique(study.truth, return_index=True)
    queries = first_of_each_class[:: math.ceil(len(study.classes) / _MAX_EXAMPLE_QUERIES)]
    n_neighbors = min(_N_EXAMPLE_NEIGHBORS, len(distances) - 1)
    neighbors = np.argsort(distances[queries], axis=1, kind="stable")[:, :n_neighbors]
    return RetrievalExamples(queries, neighbors, distances[queries[:, None], neighbors])


def _best_alphas(
    study: Study, shape_distances: np.ndarray, spatial_distances: np.ndarray
) -> dict[str, BestAlpha]:
    """Return the α at which each class is recognized best. Of equally good values, the nearest to 0.5 wins."""
    alphas = _ALPHAS[np.argsort(np.abs(_ALPHAS - 0.5), kind="stable")]  # 0.5 comes first.
    class_sizes = np.bincount(study.truth)
    rates = np.empty((len(study.classes), len(alphas)))
    for column, alpha in enumerate(alphas):
        mixed = np.float32(alpha) * shape_distances + np.float32(1 - alpha) * spatial_distances
        is_correct = study.score(mixed).predicted == study.truth
        rates[:, column] = np.bincount(study.truth, is_correct) / class_sizes
    return {
        name: BestAlpha(
            alpha=round(float(alphas[class_rates.argmax()]), 2),
            recognition_rate=float(class_rates.max()),
            recognition_rate_at_half=float(class_rates[0]),
        )
        for name, class_rates in zip(study.classes, rates, strict=True)
    }
