"""Understanding the usual wordings of a claim, such as "to the left of" or "next to", and judging pairs by them."""

import functools
import re
from typing import NamedTuple

import numpy as np

from . import words
from .measures import PairMeasures

# Each relation's other wordings, without a last word of `_PREPOSITIONS`. "not" negates a relation.
_SYNONYMS = {
    "inside": "in, into, within, contained, contained in",
    "contains": "contain, containing",
    "surrounded": "enclosed, encircled",
    "surrounds": "surround, surrounding, around, encloses, enclosing",
    "between": "in between",
    "touching": "touch, touches, in contact, against, attached, connected, borders, bordering",
    "overlapping": "overlap, overlaps",
    "near": "nearby, close, by",
    "next to": "next, beside, alongside, adjacent, on side, on the side, at the side",
    "far from": "far, far away, away, distant",
    "on": "on top, atop, upon, sitting on, standing on, lying on",
    "not inside": "outside, out",
    "not touching": "detached, apart, separate",
    "anterior": "in front, ahead",
    "posterior": "behind, in back, at the back",
}
_RELATIONS = {text: name for name, texts in _SYNONYMS.items() for text in (name, *texts.split(", "))}
_SIDE_WORDS = {
    "right": "right east",
    "above": "above over top upper north",
    "left": "left west",
    "below": "below under underneath beneath bottom lower south",
    "superior": "superior",
    "inferior": "inferior",
}
_SIDES = {text: side for side, texts in _SIDE_WORDS.items() for text in texts.split()}
_PREPOSITIONS = ("of", "to", "from", "by", "with")
_FILLERS = {"to", "on", "at", "the", "of", "side", "hand", "and", "directly"}
_PATIENT_SIDES = {"above": "superior", "below": "inferior"}
# The greatest gaps, as fractions of the objects' mean diameter. The first two hold 19 of 20 pairs of boxes that people
# described so in Visual Relationship Detection. The last allows for the play in an outline or a detector's box.
_NEAR = 0.8
_NEXT_TO = 0.4
_CONTACT = 0.05
# A diagonal, such as north-east, holds up to this many degrees from it.
_DIAGONAL_ANGLE = 30


class Meaning(NamedTuple):
    """What a wording claims."""

    relations: tuple[str, ...]  # one, or the two sides of a diagonal
    is_negated: bool


@functools.lru_cache(maxsize=1024)
def meaning_of(wording: str, sides: tuple[str, ...]) -> Meaning:
    """Return what a wording claims among objects that have these `sides`, or raise a ValueError that says why not."""
    text = re.sub(r"(north|south)(east|west)", r"\1 \2", wording.casefold())
    text = re.sub(r"n['\u2019]t\b", " not", text)
    parts = [part for part in re.findall(r"[^\W_]+", text) if part not in ("is", "are", "does", "do")]
    is_negated = parts[:1] == ["not"]
    parts = parts[is_negated:]
    if len(parts) > 1 and parts[-1] in _PREPOSITIONS:
        parts.pop()
    name = "_".join(parts) if "_".join(parts) in sides else _RELATIONS.get(" ".join(parts))
    if name in ("anterior", "posterior") and name not in sides:
        raise ValueError(f'"{wording}" needs depth, which boxes, masks and polygons do not have')
    if name is not None and (name != "on" or _own_side("above", sides) in sides):
        return Meaning((name.removeprefix("not "),), is_negated != name.startswith("not "))
    named = tuple(_own_side(_SIDES.get(part, ""), sides) for part in parts if part not in _FILLERS)
    axes = {sides.index(side) % (len(sides) // 2) for side in named if side in sides}
    if not named or len(axes) < len(named) or len(named) > 2:
        known = ", ".join([*sides, *words.SHAPE_WORDS[:-1], "touching", "overlapping", "near", "next to"])
        raise ValueError(
            f'a claim must be one of {known}, far from or on, or a usual wording of one, not "{wording}"'
        )
    return Meaning(named, is_negated)


def _own_side(side: str, sides: tuple[str, ...]) -> str:
    """Return the name that a side has among `sides`: in a patient, what is above is superior."""
    return side if side in sides else _PATIENT_SIDES.get(side, side)


def judge(measures: PairMeasures, wording: str) -> tuple[np.ndarray, np.ndarray]:
    """Return whether a claim holds for each pair, and its degree from 0 to 1. None holds for an empty object."""
    meaning = meaning_of(wording, measures.sides)
    holds, degrees = judge_unnegated(measures, meaning.relations)
    if not meaning.is_negated:
        return holds, degrees
    is_present = measures.distance != np.inf
    return ~holds & is_present, (1 - degrees) * is_present


def judge_unnegated(measures: PairMeasures, relations: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return whether the `relations` of a `Meaning` hold for each pair, and their degree."""
    match relations:
        case ("near",):
            return _within(measures, _NEAR)
        case ("far from",):
            is_far = (measures.distance > _NEAR * measures.size) & (measures.distance < np.inf)
            return is_far, (1 - _within(measures, _NEAR)[1]) * (measures.size > 0)
        case ("next to",):
            is_close, closeness = _within(measures, _NEXT_TO)
            is_apart = ~words.holds(measures, "inside") & ~words.holds(measures, "contains")
            return is_close & is_apart, closeness * is_apart
        case ("on",):
            # Seen from above, a cup on a table lies within its box, and is surrounded by its mask.
            is_close, closeness = _within(measures, _CONTACT)
            above = _own_side("above", measures.sides)
            within = np.maximum(measures.inside * (measures.inside > measures.contains), measures.surrounded)
            is_borne = words.holds(measures, above) | (within >= 0.5)
            return is_close & is_borne, closeness * np.maximum(measures.arrays[above], within)
        case ("touching",):
            return measures.touching == 1, measures.touching
        case ("overlapping",):
            return words.are_overlapping(measures), np.maximum(measures.inside, measures.contains)
        case (relation,):
            return words.holds(measures, relation), measures.arrays[relation]
    first, second = relations
    cosines = words.side_cosines(measures)[[measures.sides.index(first), measures.sides.index(second)]]
    is_diagonal = cosines.sum(axis=0) >= np.sqrt(2) * np.cos(np.radians(_DIAGONAL_ANGLE))
    has_side = words.holds(measures, first) | words.holds(measures, second)
    # A distant object on the diagonal has the degree ½ for each side.
    degrees = np.minimum(2 * np.minimum(measures.arrays[first], measures.arrays[second]), 1)
    return is_diagonal & has_side, degrees


def _within(measures: PairMeasures, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each gap is at most `reach` times the objects' size, and a degree that is ½ at that gap."""
    has_size = measures.size > 0
    ratios = np.divide(
        measures.distance, reach * measures.size, np.full(len(has_size), np.inf), where=has_size
    )
    return ratios <= 1, 1 / (1 + ratios**2)
