"""Differentiable measures of one wanted direction: the loss, and the map of where that direction is."""

from .landscape import relation_map
from .loss import relation_loss
