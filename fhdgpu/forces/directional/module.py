"""`RelationLoss`, the loss of a list of rules over a segmentation network's class scores."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..soft.tensors import call_with_tensors, library_for
from .loss import reduce, relation_loss
from .settings import unit_vectors

try:
    from torch.nn import Module
except ModuleNotFoundError:  # The name still exists, for `help` and `import *`.
    Module = object

# Each pair holds the words for the two ends of one of the body's axes. An axis code is a word's first letter.
_BODY_AXES = (("left", "right"), ("anterior", "posterior"), ("superior", "inferior"))
_ENDS_OF_CODE = {ends[0][0]: ends for axis in _BODY_AXES for ends in (axis, axis[::-1])}

# Probabilities in half precision add up to 1 within this.
_SUM_TOLERANCE = 0.02


class RelationLoss(Module):
    """A PyTorch loss that holds a segmentation network to rules such as "class 1 is left of class 2".

    Call it as ``loss(scores)`` or ``loss(scores, target)``, like a loss of MONAI. The scores are (B, C, H, W) or
    (B, C, D, H, W). The target holds class numbers, with or without a channel axis, or is one-hot; an ignore index is
    just no class. A rule costs a sample its `relation_loss`, or 0 if one of the two classes is absent. A class is
    absent if it is predicted nowhere, or if the target lacks it.

    Parameters
    ----------
    rules : iterable of (int, direction, int)
        Each says that the first class lies in that direction of the second. A direction is as in `relation_loss`.
    softmax : bool
        Whether the scores are logits of classes that exclude each other. Set it to False for probabilities.
    sigmoid : bool
        Whether the scores are logits of classes that may overlap. This overrides `softmax`.
    axcodes : str, optional
        The end of the body toward which each axis of a volume runs, such as "RAS", as in nibabel and MONAI. Directions
        can then be "left", "right", "anterior", "posterior", "superior" and "inferior", from the patient's side.
    force, spacing, reduction
        As in `relation_loss`. Without a reduction, the result is (B, rules).

    Examples
    --------
    >>> import torch
    >>> import fhdgpu
    >>> scores = torch.zeros(1, 3, 32, 32)
    >>> scores[:, 0] = 10
    >>> scores[:, 1, 14:18, 2:6] = 20
    >>> scores[:, 2, 14:18, 26:30] = 20
    >>> fhdgpu.RelationLoss([(1, "left", 2), (1, "above", 2)], reduction="none")(scores).round(decimals=2)
    tensor([[0.0100, 0.5000]])
    """

    def __init__(
        self,
        rules: Iterable[tuple[int, Any, int]],
        *,
        softmax: bool = True,
        sigmoid: bool = False,
        axcodes: str | None = None,
        force: float = 0.0,
        spacing: Any = None,
        reduction: str = "mean",
    ) -> None:
        if Module is object:
            raise ImportError("RelationLoss needs PyTorch. Install it with `pip install torch`.")
        super().__init__()
        self.rules = list(rules)
        if not self.rules or not all(
            isinstance(rule, list | tuple) and len(rule) == 3 for rule in self.rules
        ):
            raise ValueError(f"rules must be a list such as [(1, 'left', 2)], not {self.rules!r}.")
        arguments, directions, referents = zip(*self.rules, strict=True)
        self._arguments = list(map(operator.index, arguments))
        self._referents = list(map(operator.index, referents))
        words = _anatomical_words(axcodes) if axcodes else {}
        for direction in directions:
            if isinstance(direction, str) and words and direction not in words:
                raise ValueError(
                    f"With axcodes, a direction is one of {', '.join(words)}, not {direction!r}."
                )
        given = [words.get(one, one) if isinstance(one, str) else one for one in directions]
        self._vectors = unit_vectors([unit_vectors(direction) for direction in given]).tolist()
        self.softmax = softmax
        self.sigmoid = sigmoid
        self.force = force
        self.spacing = spacing
        self.reduction = reduction

    def forward(self, input: Any, target: Any = None) -> Any:
        """Return the loss of a batch of class scores, whose true classes may be given as `target`."""
        if input.ndim != len(self._vectors[0]) + 2:
            raise ValueError(
                f"Directions of {len(self._vectors[0])} axes do not suit scores of shape {tuple(input.shape)}. Scores "
                "are (B, C, H, W), or (B, C, D, H, W) with `axcodes` or vectors of 3 numbers."
            )
        classes = self._arguments + self._referents
        if not 0 <= min(classes) <= max(classes) < input.shape[1]:
            raise ValueError(
                f"The rules name classes {sorted(set(classes))}, but there are {input.shape[1]}."
            )
        is_exclusive = self.softmax and not self.sigmoid
        if is_exclusive:
            input = call_with_tensors(_refuse_probabilities, input)
        probabilities = input.sigmoid() if self.sigmoid else input.softmax(1) if self.softmax else input
        plain = probabilities.detach().flatten(2)
        is_present = (plain[:, classes] >= (plain.amax(1, keepdim=True) if is_exclusive else 0.5)).any(2)
        if target is not None:
            is_present = is_present & _holds_classes(target, classes, input.shape)
        is_argument_present, is_referent_present = is_present.chunk(2, 1)
        losses = relation_loss(
            probabilities[:, self._arguments],
            probabilities[:, self._referents],
            [self._vectors],
            kind="masks",
            force=self.force,
            spacing=self.spacing,
            reduction="none",
        )
        return reduce(losses * (is_argument_present & is_referent_present), self.reduction)


def _refuse_probabilities(logits: Any) -> Any:
    """Return the logits, unless they are a softmax's output, which a second one would make too faint to count."""
    plain = logits.detach()
    is_normalized = (plain.amin() >= 0) & ((plain.sum(1) - 1).abs().amax() < _SUM_TOLERANCE)
    complaint = "The scores are probabilities, so pass `softmax=False`."
    return library_for(logits).refuse_if(is_normalized, logits, complaint)


def _holds_classes(target: Any, classes: list[int], scores_shape: tuple[int, ...]) -> Any:
    """Return (B, classes) booleans that say whether each sample's target has a pixel of each class."""
    n_samples, _, *frame = scores_shape
    if target.shape == scores_shape:
        return (target.flatten(2)[:, classes] >= 0.5).any(2)
    if target.shape not in ((n_samples, *frame), (n_samples, 1, *frame)):
        raise ValueError(
            f"A target of shape {tuple(target.shape)} does not suit scores of {tuple(scores_shape)}."
        )
    labels = target.flatten(1)[:, None]
    return (labels == labels.new_tensor(classes)[:, None]).any(2)


def _anatomical_words(axcodes: str) -> dict[str, list[float]]:
    """Return the vector of each anatomical word in a volume whose axes run as `axcodes` says."""
    words: dict[str, list[float]] = {}
    for code, axis in zip(axcodes, np.eye(3), strict=False):
        words.update(
            zip(_ENDS_OF_CODE.get(code.lower(), ()), (axis.tolist(), (-axis).tolist()), strict=False)
        )
    if len(axcodes) != 3 or len(words) != 6:
        raise ValueError(
            f"axcodes must name an end of each of the body's axes, as 'RAS' does, not {axcodes!r}."
        )
    return words
