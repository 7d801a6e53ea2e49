"""Finding and recognizing known objects in a scene."""

from .coco import run_lengths
from .detector import Detector
from .results import Detection, Findings

__all__ = ["Detection", "Detector", "Findings", "run_lengths"]
