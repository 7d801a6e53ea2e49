"""Protocols, scores, and the paper's study."""

from .benchmark import run_benchmark
from .butterflies import draw_butterflies
from .protocols import evaluate
from .scores import Evaluation
from .study import LAYER_COUNTS, SHOWN_LAYERS, Study, run_study

__all__ = [
    "LAYER_COUNTS",
    "SHOWN_LAYERS",
    "Evaluation",
    "Study",
    "draw_butterflies",
    "evaluate",
    "run_benchmark",
    "run_study",
]
