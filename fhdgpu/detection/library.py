"""The known views' pixels: all in memory, or read from their files as scenes need them."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..images import Loader
from ..inputs import Entry, images_of
from .cutouts import Cutout, cutouts_of
from .edges import SIDE, EdgeTemplate
from .templates import Rendering
from .views import View

Value = TypeVar("Value")

_MOST_CUTOUTS = 20_000  # of those that can be read again, about 50 kB each
_MOST_VIEWS = 20_000  # about 15 kB each
_RENDERED_PIXELS = 1_500_000  # at each resolution, about 90 bytes each
_MOST_EDGE_TEMPLATES = 1000  # about 70 kB each
_READING = threading.Lock()  # The sources of one scene's poses run side by side, and both read views.


@dataclass(frozen=True)
class ViewFiles:
    """The views' files, by id, and the loader that finds their objects."""

    entries: Sequence[Entry]
    loader: Loader

    def read(self, ids: Sequence[int]) -> dict[int, Cutout]:
        """Return the cut-outs by id. Those that cannot be had are reported and left out."""
        entries = [self.entries[id] for id in ids]
        cutouts = {}
        for batch in self.loader.batches(images_of(entries), cutouts_of):
            for failure in batch.failures:
                report_left_out(entries[failure.position].path, failure.cause)
            for row, position in enumerate(batch.positions):
                cutouts[ids[position]] = batch.objects[row]
        return cutouts


def report_left_out(path: str, cause: str) -> None:
    logging.getLogger("fhdgpu").warning("The view %s is left out: %s", path, cause)


class Library:
    """Views by id, in the forms that the detector's stages take. Each form is made when it is first needed.

    Views that are not among `cutouts` come from `files`. The search for regions sees a scene `reduction` times
    smaller, as the views are described; `usual_side` is the square root of a usual view's area there.
    """

    def __init__(
        self, cutouts: Mapping[int, Cutout], files: ViewFiles | None, reduction: float, usual_side: float
    ) -> None:
        self.reduction = reduction
        self.usual_side = usual_side
        self._files = files
        self._cutouts: dict[int, Cutout | None] = dict(cutouts)
        self._views: dict[int, View] = {}
        self._renderings: dict[int, dict[tuple[int, bool], Rendering]] = {}
        self._edge_templates: dict[tuple[int, bool], EdgeTemplate] = {}

    def cutouts(self, ids: Iterable[int]) -> dict[int, Cutout]:
        """Return the cut-outs by id, without those whose files can no longer be read."""
        ids = list(dict.fromkeys(ids))
        with _READING:
            if self._files and (missing := [id for id in ids if id not in self._cutouts]):
                if len(self._cutouts) > _MOST_CUTOUTS:
                    self._cutouts = {id: self._cutouts[id] for id in ids if id in self._cutouts}
                self._cutouts |= dict.fromkeys(missing) | self._files.read(missing)
            return {id: cutout for id in ids if (cutout := self._cutouts.get(id)) is not None}

    def views(self, ids: Iterable[int]) -> dict[int, View]:
        """Return, by id, what is laid over groups of regions."""

        def make(cutout: Cutout) -> View:
            return View.of(cutout.pixels, cutout.pixel_side / self.reduction, self.usual_side)

        return self._made(self._views, _MOST_VIEWS, {id: id for id in ids}, make)

    def prepare(self) -> None:
        """Make the views that regions are compared with now, so that the first scenes are as quick as the rest."""
        self.views(list(self._cutouts)[:_MOST_VIEWS])

    def renderings(self, ids: Iterable[int], side: int, gray: bool) -> dict[int, Rendering]:
        """Return, by id, what is verified."""
        keys = {id: (id, gray) for id in ids}
        cache = self._renderings.setdefault(side, {})
        return self._made(
            cache, _RENDERED_PIXELS // side**2, keys, lambda cutout: Rendering(cutout, side, gray)
        )

    def edge_templates(self, ids: Iterable[int], gray: bool) -> dict[int, EdgeTemplate]:
        """Return, by id, what is swept over a scene."""

        def make(cutout: Cutout) -> EdgeTemplate:
            return EdgeTemplate.of(Rendering(cutout, SIDE, gray))

        return self._made(self._edge_templates, _MOST_EDGE_TEMPLATES, {id: (id, gray) for id in ids}, make)

    def _made(
        self, cache: dict[Any, Value], most: int, keys: Mapping[int, Any], make: Callable[[Cutout], Value]
    ) -> dict[int, Value]:
        """Return each id's value in a cache of bounded size, making those that it lacks."""
        values = {id: value for id, key in keys.items() if (value := cache.get(key)) is not None}
        if len(values) < len(keys):
            if len(cache) > most:
                cache.clear()
            for id, cutout in self.cutouts(id for id in keys if id not in values).items():
                values[id] = cache[keys[id]] = make(cutout)
        return {id: values[id] for id in keys if id in values}
