"""This module turns a pair's measures into words: the main relation, a phrase, and whether a claim holds.

Words are handled as integer *codes*, which index `MAIN_WORDS` or `PHRASES`, so that millions of pairs are quick.
"""

import numpy as np

from .measures import PairMeasures

SIDES = ("right", "above", "left", "below")
MAIN_WORDS = np.array([*SIDES, "inside", "contains", "surrounded", "surrounds", "between", "none"])
CLAIMS = (*MAIN_WORDS[:-1].tolist(), "touching", "overlapping")
_INSIDE, _CONTAINS, _SURROUNDED, _SURROUNDS, _BETWEEN, _NONE = range(len(SIDES), len(MAIN_WORDS))

# A degree counts as true from this value on.
_MOSTLY = 0.5
# The next three were chosen on half of the Visual Relationship Detection pairs; see docs/relations.md.
# One object is within the other if this fraction of it is, or if most of it is and the strength is under this.
_NESTED = 0.95
_WEAK_STRENGTH = 0.1
# Where forces spread widely, people say "above" or "below" rather than "left" or "right".
_VERTICAL_BIAS = 0.5
# Below this strength the mean of the forces is rounding, or the jitter of a contour.
_MIN_STRENGTH = 0.02
# Forces that can cancel because one object is around the other must agree this well to name a direction.
_CLEAR_STRENGTH = 0.3
# A small object in a square has this strength about a third of the way from the center to a side.
_OFF_CENTER = 0.2
# Between separate parts, an object is not surrounded at all. From this degree on it is in a bay of one part, as under
# an arm, where a strong direction says more than "between".
_IN_A_BAY = 0.01
# Adjacent annotations overlap by slivers. From this fraction of the smaller object on, a phrase says "overlapping".
_OVERLAPPING = 0.05
# Degrees from the nearest axis: up to the first a phrase names one side, and up to the second it adds "a little".
_STRAIGHT = 10
_A_LITTLE = 30
# A claim of a side holds up to this many degrees from it, which is as far as a phrase names it without "a little".
_CLAIM_ANGLE = 90 - _A_LITTLE
# Values are rounded before they meet a threshold, so that a pair exactly on one does not depend on the unit.
_ANGLE_DECIMALS = 3
_DEGREE_DECIMALS = 7
_ROUNDING = 1e-7
# A direction is straight, a little slanted or diagonal, either clockwise or counter-clockwise of its side.
_N_SLANTS = 3
_PHRASES_PER_SIDE = 2 * _N_SLANTS


def _direction_phrases() -> list[str]:
    """Return `_PHRASES_PER_SIDE` phrases for each side: the three slants clockwise, and then counter-clockwise."""
    phrases = []
    for number, side in enumerate(SIDES):
        is_vertical = side in ("above", "below")
        for neighbor in SIDES[number - 1], SIDES[(number + 1) % len(SIDES)]:
            diagonal = f"{side} and {neighbor}" if is_vertical else f"{neighbor} and {side}"
            phrases += [side, f"{side} and a little {neighbor}", diagonal]
    return phrases


_PLACES = ("right", "upper right", "top", "upper left", "left", "lower left", "bottom", "lower right")
# A phrase is a stem and a contact. The first stems have the codes of the main words.
_STEMS = [
    *MAIN_WORDS[:_NONE].tolist(),
    "no direction",
    "on both sides",
    *(f"inside, toward the {place}" for place in _PLACES),
    *_direction_phrases(),
]
_BOTH_SIDES = _NONE + 1
_FIRST_PLACE = _BOTH_SIDES + 1
_FIRST_DIRECTION = _FIRST_PLACE + len(_PLACES)
_CONTACTS = ("", ", touching", ", overlapping")
PHRASES = np.array([stem + contact for stem in _STEMS for contact in _CONTACTS])


def _sector(angle: np.ndarray, n_sectors: int) -> np.ndarray:
    """Return the number of the nearest of `n_sectors` evenly spread directions, for angles in degrees."""
    return np.floor(angle.round(_ANGLE_DECIMALS) * (n_sectors / 360) + 0.5).astype(np.int64) % n_sectors


def _offset_from_side(measures: PairMeasures, side: np.ndarray | int) -> np.ndarray:
    """Return each pair's angle from a side, given by its index in `SIDES`, in degrees from −180 to 180."""
    return (measures.angle.round(_ANGLE_DECIMALS) - 90 * side + 180) % 360 - 180


def _common_fraction(measures: PairMeasures) -> np.ndarray:
    """Return the fraction of each pair's smaller object that lies in the other."""
    return np.maximum(measures.inside, measures.contains).round(_DEGREE_DECIMALS)


def nearest_side(measures: PairMeasures) -> np.ndarray:
    """Return the index in `SIDES` of each pair's direction. An exact diagonal is above or below."""
    radians = np.radians(measures.angle.round(_ANGLE_DECIMALS))
    x, y = np.cos(radians), np.sin(radians)
    vertical_weight = 1 + _VERTICAL_BIAS * (1 - measures.strength) + _ROUNDING
    vertical_side = np.where(y > 0, SIDES.index("above"), SIDES.index("below"))
    horizontal_side = np.where(x > 0, SIDES.index("right"), SIDES.index("left"))
    return np.where(np.abs(y) * vertical_weight >= np.abs(x), vertical_side, horizontal_side)


def main_codes(measures: PairMeasures) -> np.ndarray:
    """Return the index in `MAIN_WORDS` of each pair's main relation. The first rule that applies decides."""
    common = _common_fraction(measures)
    is_nested = (common >= _NESTED) | ((common >= _MOSTLY) & (measures.strength < _WEAK_STRENGTH))
    may_cancel = ~(measures.flanks < _MOSTLY)  # It is NaN if only the histogram is known.
    is_beside_bay = (measures.surrounded >= _IN_A_BAY) & (measures.strength >= _MOSTLY)
    rules = {
        _INSIDE: is_nested & (measures.inside >= measures.contains - _ROUNDING),
        _CONTAINS: is_nested,
        _SURROUNDED: (measures.surrounded >= _MOSTLY) & (measures.surrounded >= measures.surrounds),
        _SURROUNDS: measures.surrounds >= _MOSTLY,
        _BETWEEN: (measures.between >= _MOSTLY) & (measures.between >= measures.flanks) & ~is_beside_bay,
        _NONE: measures.strength < np.where(may_cancel, _CLEAR_STRENGTH, _MIN_STRENGTH),
    }
    codes = nearest_side(measures)
    for code, applies in reversed(rules.items()):  # Earlier rules overwrite later ones.
        codes[applies] = code
    return codes


def phrase_codes(measures: PairMeasures, main: np.ndarray) -> np.ndarray:
    """Return the index in `PHRASES` of each pair's phrase, given its `main_codes`."""
    offset = _offset_from_side(measures, main)
    slant = (np.abs(offset) >= _STRAIGHT).astype(np.int64) + (np.abs(offset) >= _A_LITTLE)
    direction = _FIRST_DIRECTION + _PHRASES_PER_SIDE * main + _N_SLANTS * (offset > 0) + slant
    stems = np.where(main < len(SIDES), direction, main)
    is_off_center = (main == _INSIDE) & (measures.strength >= _OFF_CENTER)
    stems[is_off_center] = _FIRST_PLACE + _sector(measures.angle[is_off_center], len(_PLACES))
    stems[(main == _NONE) & (measures.flanks >= _MOSTLY)] = _BOTH_SIDES
    contacts = (measures.touching == 1).astype(np.int64) + _are_overlapping(measures)
    contacts *= (main != _INSIDE) & (main != _CONTAINS)  # These imply overlap.
    return stems * len(_CONTACTS) + contacts


def _are_overlapping(measures: PairMeasures) -> np.ndarray:
    """Return whether each pair overlaps by more than a sliver."""
    return _common_fraction(measures) >= _OVERLAPPING


def holds(measures: PairMeasures, claim: str) -> np.ndarray:
    """Return whether one of the `CLAIMS` is true of each pair."""
    if claim not in CLAIMS:
        raise ValueError(f"claim must be one of {', '.join(map(repr, CLAIMS))}, not {claim!r}.")
    if claim == "touching":
        return measures.touching == 1
    if claim == "overlapping":
        return _are_overlapping(measures)
    if claim in SIDES:
        offset = _offset_from_side(measures, SIDES.index(claim))
        return (main_codes(measures) < len(SIDES)) & (np.abs(offset) <= _CLAIM_ANGLE)
    return MAIN_WORDS[main_codes(measures)] == claim
