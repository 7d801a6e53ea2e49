"""The colour FHD paper's experiments on a labelled collection. Each stage is computed once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..backends import Backend, to_host
from ..descriptors import FHD, GFD, ColorHistogram, DenseSIFT, Descriptor, describe_objects, loader_for
from ..distances import MATCHINGS
from ..images import Objects
from ..inputs import Entry, Inputs, images_of
from ..labels import labels_of
from ..layers import Levels, Segments
from .scores import Evaluation, number_classes

LAYER_COUNTS = (2, 3, 4, 5, 6)
RANGE_RADII = (4, 8, 12)
ALPHAS = np.linspace(0, 1, 51)
#: Every pair of images is compared some forty times, and by dense SIFT.
MAX_IMAGES = 10_000
#: The layer count of the paper's figures by class.
SHOWN_LAYERS = 3
LEVELS, DEFAULT = "Gray level sets", "FHD, default (composite)"


@dataclass
class Study:
    entries: list[Entry]
    classes: list[str]
    truth: np.ndarray
    skipped: list[tuple[str, str]]
    #: The paper's tables: a row's name, then its evaluation for each of `LAYER_COUNTS`.
    decompositions: dict[str, list[Evaluation]] = field(default_factory=dict)
    matchings: dict[str, list[Evaluation]] = field(default_factory=dict)
    methods: dict[str, Evaluation] = field(default_factory=dict)
    #: By class: the α that recognizes it best, that recognition rate, and the rate at 0.5.
    alphas: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    #: By method: the queries shown, their nearest images and the distances.
    retrievals: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=dict)

    def score(self, distances: np.ndarray) -> Evaluation:
        """Leave one out. The diagonal is overwritten."""
        np.fill_diagonal(distances, np.inf)
        return Evaluation(self.classes, self.truth, self.truth[distances.argmin(axis=1)])

    def keep_retrievals(self, method: str, distances: np.ndarray) -> None:
        """For the first image of each of a few classes."""
        queries = np.unique(self.truth, return_index=True)[1][:: -(-len(self.classes) // 5)]
        nearest = np.argsort(distances[queries], axis=1, kind="stable")[:, : min(8, len(distances) - 1)]
        self.retrievals[method] = queries, nearest, distances[queries[:, None], nearest]


def _name(radius: int) -> str:
    return f"Mean shift, range radius {radius}"


def run_study(
    images: Any,
    *,
    masks: Any = None,
    labels: Any = None,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    label_pattern: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    **settings: Any,
) -> Study:
    """`settings` are `object`, `device` and `n_jobs`. `progress` counts each image three times."""
    inputs = Inputs(images, masks)
    listed = list(inputs.entries())
    if not 0 < len(listed) <= MAX_IMAGES:
        raise ValueError(
            f"A study takes from 1 to {MAX_IMAGES:,} pictures, not {len(listed):,}. For more, "
            "use `extract` and `evaluate`."
        )
    found = labels_of(
        [entry.path for entry in listed],
        inputs.folder,
        labels,
        label_pattern=label_pattern,
        file_column=file_column,
        label_column=label_column,
    )
    names = dict(zip(listed, found, strict=True))
    skipped = [
        (entry.path, entry.problem or "no label") for entry in listed if entry.problem or names[entry] is None
    ]
    entries = [entry for entry in listed if not entry.problem and names[entry] is not None]
    number_classes([names[entry] for entry in entries])  # refuses a single class before the long work

    plain = {"GFD": GFD(**settings), "Color histogram": ColorHistogram(**settings), DEFAULT: FHD(**settings)}
    descriptors: dict[Any, Descriptor] = plain | {
        (LEVELS, n): FHD(Levels(n), **settings) for n in LAYER_COUNTS
    }
    descriptors |= {
        (_name(r), n): FHD(Segments(n, range_radius=r), **settings) for r in RANGE_RADII for n in LAYER_COUNTS
    }
    sift = DenseSIFT(n_jobs=settings.get("n_jobs"))
    entries, vectors, keypoints = _describe(
        entries, descriptors, sift, skipped, lambda done: progress(done, 3 * len(listed))
    )
    study = Study(entries, *number_classes([names[entry] for entry in entries]), skipped)

    def distances(key: Any, **options: Any) -> np.ndarray:
        return descriptors[key].distances(vectors[key], **options)

    for row in LEVELS, *map(_name, RANGE_RADII):
        study.decompositions[row] = [study.score(distances((row, n))) for n in LAYER_COUNTS]
    paper = _name(RANGE_RADII[0])
    study.matchings["aligned"] = study.decompositions[paper]
    for matching in MATCHINGS[1:]:
        study.matchings[matching] = [
            study.score(distances((paper, n), matching=matching)) for n in LAYER_COUNTS
        ]
    study.alphas = _best_alphas(study, *(distances((paper, SHOWN_LAYERS), alpha=alpha) for alpha in (1, 0)))
    progress(2 * len(listed), 3 * len(listed))

    best = max(
        ((_name(r), i) for r in RANGE_RADII for i in range(len(LAYER_COUNTS))),
        key=lambda at: study.decompositions[at[0]][at[1]].recognition_rate,
    )
    best_name = f"FHD, the best of Table 1 ({best[0].lower()}, N = {LAYER_COUNTS[best[1]]})"
    study.methods["Dense SIFT"] = study.score(-sift.votes(keypoints).astype(np.float32))
    for name, key in (
        ("GFD", "GFD"),
        ("Color histogram", "Color histogram"),
        (best_name, (best[0], LAYER_COUNTS[best[1]])),
        (DEFAULT, DEFAULT),
    ):
        study.methods[name] = study.score(table := distances(key))
        if name.startswith("FHD"):
            study.keep_retrievals(name, table)
    study.methods[f"{DEFAULT}, any turn or mirror"] = study.score(distances(DEFAULT, invariance="both"))
    progress(3 * len(listed), 3 * len(listed))
    return study


def _describe(
    entries: Sequence[Entry],
    descriptors: dict[Any, Descriptor],
    sift: DenseSIFT,
    skipped: list[tuple[str, str]],
    progress: Callable[[int], None],
) -> tuple[list[Entry], dict[Any, np.ndarray], list[np.ndarray]]:
    """Every descriptor from one reading of each file, and one mean shift for each radius."""

    def everything(backend: Backend, objects: Objects) -> tuple[dict[Any, np.ndarray], list[np.ndarray]]:
        vectors, regions = {}, {}
        for key, descriptor in descriptors.items():
            if isinstance(descriptor, FHD) and isinstance(layering := descriptor.layering, Segments):
                if layering.range_radius not in regions:
                    regions[layering.range_radius] = layering._find_regions(backend, objects.pixels)
                layers = layering._group_regions(backend, objects.pixels, regions[layering.range_radius])
                vectors[key] = to_host(descriptor._vectors_of_layers(backend, layers))
            else:
                vectors[key] = to_host(describe_objects(descriptor, backend, objects))
        return vectors, sift._describe(backend, objects)

    kept, parts, keypoints = [], [], []
    slowest = descriptors[_name(RANGE_RADII[0]), SHOWN_LAYERS]
    for batch in loader_for(slowest).batches(images_of(entries), everything):
        kept += [entries[position] for position in batch.positions]
        skipped += [(entries[failure.position].path, failure.cause) for failure in batch.failures]
        if len(batch.positions):
            vectors, points = batch.objects
            parts.append(vectors)
            keypoints += points
        progress(len(kept) + len(skipped))
    joined = {key: np.concatenate([part[key] for part in parts]) for key in descriptors if parts}
    return kept, joined, keypoints


def _best_alphas(
    study: Study, shapes: np.ndarray, spatial: np.ndarray
) -> dict[str, tuple[float, float, float]]:
    """Of equally good values, the nearest to 0.5."""
    sizes = np.bincount(study.truth)
    scores = (study.score(np.float32(alpha) * shapes + np.float32(1 - alpha) * spatial) for alpha in ALPHAS)
    rates = np.array([np.bincount(study.truth, score.predicted == study.truth) / sizes for score in scores])
    order = np.argsort(np.abs(ALPHAS - 0.5), kind="stable")
    best = order[rates[order].argmax(axis=0)]
    return {
        name: (round(float(ALPHAS[best[i]]), 2), float(rates[best[i], i]), float(rates[order[0], i]))
        for i, name in enumerate(study.classes)
    }
