"""The known views' pixels: all in memory, or read from a store's pictures as scenes need them."""

import logging
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..descriptors import loader_for
from ..inputs import images_of
from ..store import Store, StoredPictures
from .cutouts import SizedCutout, cutouts_of
from .views import View

_MOST_KEPT = 20_000  # views from a store, about 60 kB each


class StoredCutouts:
    """Reads the objects behind a store's `rows`. An id is a position among those."""

    def __init__(self, store: Store, rows: np.ndarray, n_jobs: int | None) -> None:
        self._store, self._rows, self._pictures = store, rows, StoredPictures(store)
        self._loader = loader_for(store.descriptor(device="cpu", n_jobs=n_jobs))

    def read(self, ids: Sequence[int]) -> tuple[dict[int, SizedCutout], dict[str, str]]:
        """The cut-outs by id, and by path why each of the others cannot be had."""
        entries = [self._pictures.entry(self._store.paths[self._rows[id]]) for id in ids]
        cutouts: dict[int, SizedCutout] = {}
        causes: dict[str, str] = {}
        for batch in self._loader.batches(images_of(entries), cutouts_of):
            causes |= {entries[failure.position].path: failure.cause for failure in batch.failures}
            for row, position in enumerate(batch.positions):
                cutouts[ids[position]] = batch.objects[row]
        return cutouts, causes


class Library:
    """Views by id. Scenes are searched `reduction` times smaller, as the views are described.

    Sizes are measured on the cut-outs whose ids are in `sample`. Views that are not among `cutouts` come
    from `stored`.
    """

    def __init__(
        self, cutouts: Mapping[int, SizedCutout], sample: Iterable[int], stored: StoredCutouts | None = None
    ) -> None:
        measured = [cutouts[id] for id in sample]
        sides = np.array([side for _, side in measured])
        roots = np.sqrt([np.count_nonzero(pixels[..., 3]) for pixels, _ in measured])
        self.reduction = float(np.median(sides))
        self.usual_side = float(np.median(roots * sides)) / self.reduction
        self._stored = stored
        self._views: dict[int, View | None] = {}
        self._keep(cutouts)

    def _keep(self, cutouts: Mapping[int, SizedCutout]) -> None:
        for id, (pixels, side) in cutouts.items():
            self._views[id] = View.of(pixels, side / self.reduction, self.usual_side)

    def views(self, ids: Iterable[int]) -> dict[int, View]:
        """By id, without those whose pictures can no longer be read."""
        ids = list(ids)
        if self._stored and (missing := [id for id in dict.fromkeys(ids) if id not in self._views]):
            if len(self._views) > _MOST_KEPT:
                self._views = {id: self._views[id] for id in ids if id in self._views}
            cutouts, causes = self._stored.read(missing)
            for path, cause in causes.items():
                logging.getLogger("fhdgpu").warning("The view %s is left out: %s", path, cause)
            self._views |= dict.fromkeys(missing)
            self._keep(cutouts)
        return {id: view for id in ids if (view := self._views.get(id)) is not None}

    def loaded(self) -> list[View]:
        """All views, unless they come from a store: then those that have been read."""
        return [view for view in self._views.values() if view is not None]
