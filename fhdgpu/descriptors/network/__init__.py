"""Descriptors from a pretrained network. PyTorch is imported only once a model is needed."""

from .descriptor import DEFAULT_MODEL, CompositeNetwork, Network
