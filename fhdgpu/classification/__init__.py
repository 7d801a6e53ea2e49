"""Naming images from labelled ones, by kernel ridge regression, and finding labels that look wrong."""

from .classifier import Classifier
from .model import Predictions
from .suspects import Suspect, suspect_labels

__all__ = ["Classifier", "Predictions", "Suspect", "suspect_labels"]
