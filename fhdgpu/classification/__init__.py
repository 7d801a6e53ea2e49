"""Classifying images by kernel ridge regression on their vectors, and finding class labels that look wrong.

`classifier` is the scikit-learn estimator, and `model` the classifier of vectors behind it. To fit one, `training`
splits the vectors into distance terms (`features`), tunes the terms' weights (`tuning`), divides a large
training set into overlapping cells (`partition`), and fits one regression to each cell (`cells`, `ridge`).
`confidence` and `novelty` calibrate the result on the leave-one-out scores.
"""

from .classifier import Classifier
from .model import Predictions
from .suspects import Suspect, suspect_labels
