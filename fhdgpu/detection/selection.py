"""Choosing among hypotheses that overlap: the third filter of the paper's section 6."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .placement import Window
from .transforms import Pose

_MOST_OVERLAP = 0.4  # the share of a hypothesis that better ones may hold


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A part of a scene, and the view that it is taken for."""

    window: Window
    mask: np.ndarray  # within the window
    view: int
    pose: Pose
    score: float
    agreement: float = 0.0  # 0 unless it has been verified
    overlap: float = 0.0  # the share of it that better hypotheses hold

    def holds(self, point: complex) -> bool:
        """Return whether x + iy lies in its window."""
        rows, columns = self.window
        return rows.start <= point.imag < rows.stop and columns.start <= point.real < columns.stop


def select(
    hypotheses: Iterable[Hypothesis], shape: tuple[int, ...], least_score: float = 0
) -> list[Hypothesis]:
    """Return those that better ones, which come earlier, do not hold too much of.

    The score, lowered by the share that is held, must also reach `least_score`.
    """
    taken = np.zeros(shape[:2], bool)
    kept = []
    for one in hypotheses:
        if not one.mask.any():
            continue
        overlap = float(taken[one.window][one.mask].mean())
        if overlap <= _MOST_OVERLAP and one.score * (1 - overlap) >= least_score:
            taken[one.window] |= one.mask
            kept.append(replace(one, overlap=overlap))
    return kept
