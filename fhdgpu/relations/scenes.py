"""A scene: the objects of one image, map or scan, with their ids and labels, and the table of their relations."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from ..forces.cropping import MAX_OBJECTS
from ..forces.frames import Frames
from ..forces.regions import Regions
from ..runtime import Backend, use_device
from . import words
from .measures import PLANE_SIDES, PairMeasures, relation_settings
from .selection import all_pairs, measure_ordered, nearby_pairs

#: These attributes of a planar `Relation` are floats.
NUMBER_COLUMNS = (
    *("angle", "strength", "right", "above", "left", "below"),
    *("inside", "contains", "overlap", "surrounded", "surrounds", "between", "distance"),
)


@dataclass(frozen=True)
class TableSettings:
    """The arguments of `relation_table` that say how to measure every scene."""

    max_distance: float | None
    force: Any
    spacing: Any  # of pixels; the reader of a volume has applied that of voxels
    device: str
    n_jobs: int | None
    n_directions: int = 360

    def __post_init__(self) -> None:
        given = self.max_distance
        if given is not None and not (isinstance(given, Real) and float(given) >= 0):
            raise ValueError(f"max_distance must be a number that is not negative, not {given!r}.")


@dataclass(frozen=True, kw_only=True)
class Scene:
    """The objects of one frame, with all that a table of their relations says about them.

    A scene of another sort overrides `regions`, or `measure` if its objects share no plane.
    """

    objects: Any  # here, `Frames` with one frame; a subclass may hold another form
    ids: pa.Array  # one for each object, all different
    labels: pa.Array | None = None  # each object's class label
    y_up: bool | None = None  # None leaves it to the objects
    sides: tuple[str, ...] = PLANE_SIDES  # those of its measures
    name: str = "objects"  # what messages call the scene
    constants: dict[str, pa.Scalar] = field(default_factory=dict)  # the columns that identify the scene
    skipped: list[tuple[str, str]] = field(default_factory=list)  # each odd object's name, and the cause
    note: str | None = None  # what the reader chose or changed, for the command to print

    @property
    def template_array(self) -> Any:
        """The caller's array that holds the objects and decides their device, if there is one."""
        return self.objects.template_array if isinstance(self.objects, Frames) else None

    @property
    def is_map(self) -> bool:
        """Whether the objects are places on the Earth, with distances in meters."""
        return isinstance(self.objects, Frames) and self.objects.crs is not None

    def regions(self, backend: Backend, spacing: tuple[float, ...]) -> Regions:
        """Return the objects as regions on a backend, in the order of `ids`."""
        return self.objects.regions(backend, spacing, self.y_up)[0]

    def measure(
        self, settings: TableSettings, pairs: np.ndarray | None = None
    ) -> tuple[np.ndarray, PairMeasures]:
        """Return the (pairs, 2) positions of the ordered pairs within `settings.max_distance`, and their measures.

        The pairs are taken from `pairs` in its order, or else from all pairs of different objects.
        """
        reach = math.inf if settings.max_distance is None else float(settings.max_distance)
        spacing = settings.spacing if self.sides == PLANE_SIDES else None
        histograms = relation_settings(settings.n_directions, settings.force, spacing, settings.n_jobs)
        seconds = 0.0
        if pairs is None and reach == math.inf and isinstance(self.objects, Frames):
            seconds = self.objects.seconds(settings.n_directions)
        with use_device(settings.device, self.template_array, seconds) as backend:
            regions = self.regions(backend, histograms.spacing)
            if pairs is None:
                pairs = all_pairs(len(regions)) if reach == math.inf else nearby_pairs(regions, reach)
            return measure_ordered(regions, pairs, histograms, reach)

    def table(self, settings: TableSettings, pairs: np.ndarray | None = None) -> pa.Table:
        """Return the table of all ordered pairs, or of the (pairs, 2) positions in `pairs`."""
        if pairs is None and settings.max_distance is None and len(self.ids) > MAX_OBJECTS:
            raise ValueError(
                f"{self.name} has {len(self.ids):,} objects, and at most {MAX_OBJECTS:,} can all be paired. "
                "Limit the pairs with `max_distance`."
            )
        pairs, measures = self.measure(settings, pairs)
        a, b = np.ascontiguousarray(pairs.T)
        columns = {name: pa.repeat(value, len(a)) for name, value in self.constants.items()}
        columns |= {"a": self.ids.take(a), "b": self.ids.take(b)}
        if self.labels is not None:
            columns |= {"a_label": self.labels.take(a), "b_label": self.labels.take(b)}
        main = words.main_codes(measures)
        phrases = pa.array(words.phrases(measures.sides, self.is_map).tolist())
        columns["main"] = pa.array(words.main_words(measures.sides).tolist()).take(main)
        columns["phrase"] = phrases.take(words.phrase_codes(measures, main))
        return pa.table(columns | measures.columns())
