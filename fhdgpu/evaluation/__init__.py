"""Measuring recognition and retrieval on a labelled store, tuning its search, and repeating the FHD paper's study."""

from .protocols import evaluate
from .scores import Evaluation
from .study import LAYER_COUNTS, SHOWN_LAYERS, RetrievalExamples, Study, run_study
from .tuning import tune
