"""The known views' pixels, which are either all in memory or read from their files as scenes need them."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ...descriptors import Compass
from ...inputs import Entry, images_of
from ..imaging.cutouts import Cutout, cutouts_of
from ..imaging.renderings import Rendering
from .catalog import Catalog, view_loader

Form = TypeVar("Form")

# Each cache is emptied when it passes its capacity.
_MAX_VIEWS = 20_000  # cut-outs that can be read again, or forms of one kind; 15 to 70 kB each
_MAX_RENDERED_PIXELS = 1_500_000  # at each resolution; about 120 bytes each

# A user's threads may share one detector. A lock in each cache could not be pickled.
_READ_LOCK = threading.Lock()


def warn_left_out(path: str, cause: str) -> None:
    """Log a warning that a view cannot be used, and why."""
    logging.getLogger("fhdgpu").warning("The view %s is left out: %s", path, cause)


class ViewCache:
    """Gives views by id, in the forms that the detector's stages take. Each form is made when it is first needed.

    Every method leaves out the views whose files can no longer be read.

    Parameters
    ----------
    compass : Compass
        Its settings say how a view's object is found.
    catalog : Catalog
    cutouts : dict
        The cut-outs that are in memory already, by id.
    entries : list of Entry
        The files of all the views that were given to `fit`. It is empty if they are all in memory.

    Attributes
    ----------
    reduction : float
        How many times smaller than its image a typical view is described. Scenes are segmented that much smaller.
    typical_size : float
        The square root of a typical view's area after that reduction.
    """

    def __init__(
        self, compass: Compass, catalog: Catalog, cutouts: Mapping[int, Cutout], entries: Sequence[Entry]
    ) -> None:
        self.reduction = float(np.median(catalog.pixel_sides))
        self.typical_size = float(np.median(catalog.sizes)) / self.reduction
        self._compass = compass
        self._catalog = catalog
        self._entries = entries
        self._cutouts: dict[int, Cutout | None] = dict(cutouts)  # None marks a file that could not be read.
        self._forms: dict[Hashable, dict[int, Any]] = {}  # by the kind of form, then by id

    def cutouts(self, ids: Iterable[int]) -> dict[int, Cutout]:
        """Return these views' cut-outs by id, reading those that are not in memory."""
        ids = list(dict.fromkeys(ids))
        with _READ_LOCK:
            missing = [id for id in ids if id not in self._cutouts]
            if missing:
                if len(self._cutouts) > _MAX_VIEWS:
                    self._cutouts = {id: self._cutouts[id] for id in ids if id in self._cutouts}
                self._cutouts |= dict.fromkeys(missing) | dict(self._read(missing))
            found = {id: self._cutouts.get(id) for id in ids}
        return {id: cutout for id, cutout in found.items() if cutout is not None}

    def _read(self, ids: list[int]) -> Iterator[tuple[int, Cutout]]:
        """Yield these views' ids with their cut-outs. Those that cannot be read are logged and left out."""
        for is_whole_frame, reading in enumerate([self._compass.object, "whole"]):
            chosen = [id for id in ids if self._catalog.are_whole_frames[id] == is_whole_frame]
            entries = [self._entries[position] for position in self._catalog.positions[chosen].tolist()]
            loader = view_loader(self._compass, object=reading, device="cpu")
            for batch in loader.batches(images_of(entries), cutouts_of) if entries else ():
                for failure in batch.failures:
                    warn_left_out(entries[failure.position].path, failure.cause)
                yield from ((chosen[index], batch.objects[row]) for row, index in enumerate(batch.positions))

    def renderings(self, ids: Iterable[int], size: int, gray: bool) -> dict[int, Rendering]:
        """Return these views by id, rendered for verification so that the square root of their area is `size`."""
        capacity = _MAX_RENDERED_PIXELS // size**2
        return self._get_or_make(ids, (size, gray), capacity, lambda cutout: Rendering(cutout, size, gray))

    def forms(
        self, ids: Iterable[int], make: Callable[[Rendering], Form], size: int, gray: bool = False
    ) -> dict[int, Form]:
        """Return by id what `make` derives from these views' renderings, such as their landmarks."""
        kind = make, size, gray
        return self._get_or_make(ids, kind, _MAX_VIEWS, lambda cutout: make(Rendering(cutout, size, gray)))

    def _get_or_make(
        self, ids: Iterable[int], kind: Hashable, capacity: int, make: Callable[[Cutout], Form]
    ) -> dict[int, Form]:
        """Return each view's cached form of this kind by id, first making the missing ones from their cut-outs."""
        cache = self._forms.setdefault(kind, {})
        forms = {id: cache.get(id) for id in ids}
        missing = [id for id, form in forms.items() if form is None]
        if missing:
            if len(cache) > capacity:
                cache.clear()
            for id, cutout in self.cutouts(missing).items():
                forms[id] = cache[id] = make(cutout)
        return {id: form for id, form in forms.items() if form is not None}
