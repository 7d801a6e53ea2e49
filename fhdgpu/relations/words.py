"""Words for a pair's measures: the main relation, a phrase, and whether a claim holds.

Words are handled as integer *codes*, which index `main_words` or `phrases`, so that millions of pairs are quick. The
same rules serve planes and volumes, whose measures name their `sides`.
"""

import functools

import numpy as np

from .measures import COMPONENTS, PLANE_SIDES, PairMeasures

#: These main words name no side. Their codes come before those of the sides.
SHAPE_WORDS = ("inside", "contains", "surrounded", "surrounds", "between", "none")
_INSIDE, _CONTAINS, _SURROUNDED, _SURROUNDS, _BETWEEN, _NONE, _FIRST_SIDE = range(len(SHAPE_WORDS) + 1)

# A degree counts as true from this value on.
_MOSTLY = 0.5
# The next three were chosen on half of the Visual Relationship Detection pairs; see docs/relations.md.
# One object is within the other if this fraction of it is, or if most of it is and the strength is under this.
_NESTED = 0.95
_WEAK_STRENGTH = 0.1
# Where forces spread widely in an image, people say "above" or "below" rather than "left" or "right".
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
# From this many degrees on, a place inside an object is a corner.
_CORNER = 22.5
# A claim of a side holds up to this many degrees from it, which is as far as a phrase names it without "a little".
_CLAIM_ANGLE = 90 - _A_LITTLE
# It also needs this degree. And from this fraction of one object within the other, only the main side holds.
_CLAIM_DEGREE = 0.1
_NEARLY_NESTED = 0.85
# Values are rounded before they meet a threshold, so that a pair exactly on one does not depend on the unit.
_ANGLE_DECIMALS = 3
_DEGREE_DECIMALS = 7
_ROUNDING = 1e-7

# A phrase is a stem and a contact. The first stems have the codes of the `SHAPE_WORDS`.
_BOTH_SIDES = len(SHAPE_WORDS)
_FIRST_DIRECTION = _BOTH_SIDES + 1
_CONTACTS = ("", ", touching", ", overlapping")
# Then each side has, with each other as its neighbor, three slants of a direction and two places inside an object.
_N_SLANTS = 3
_N_FORMS = _N_SLANTS + 2
_PLACES = {"right": "right", "above": "top", "left": "left", "below": "bottom"}
_CORNERS = {"above": "upper", "below": "lower"}
_COMPASS = ("east", "north", "west", "south")


@functools.cache
def main_words(sides: tuple[str, ...]) -> np.ndarray:
    """Return the words that `main_codes` index."""
    return np.array([*SHAPE_WORDS, *sides])


@functools.cache
def phrases(sides: tuple[str, ...], is_map: bool = False) -> np.ndarray:
    """Return the phrases that `phrase_codes` index. Those of a map have compass words."""
    sides = _COMPASS if is_map else sides
    stems = [*SHAPE_WORDS[:_NONE], "no direction", "on both sides"]
    for side in sides:
        for neighbor in sides:
            # The later axis is named first, as in "above and left".
            second, first = sorted([side, neighbor], key=lambda word: sides.index(word) % (len(sides) // 2))
            diagonal = first + second if is_map else f"{first} and {second}"
            stems += [side, f"{side} and a little {neighbor}", diagonal]
            places = [f"toward the {place}" if is_map else place for place in (side, diagonal)]
            if sides == PLANE_SIDES:
                places = [f"toward the {_PLACES[side]}", f"toward the {_CORNERS.get(first)} {second}"]
            stems += [f"inside, {place}" for place in places]
    return np.array([stem.replace("_", " ") + contact for stem in stems for contact in _CONTACTS])


def side_cosines(measures: PairMeasures) -> np.ndarray:
    """Return the (sides, pairs) cosines of the angles between each pair's direction and each side."""
    if measures.sides == PLANE_SIDES:
        radians = np.radians(measures.angle.round(_ANGLE_DECIMALS))
        components = np.array([np.cos(radians), np.sin(radians)])
    else:
        components = np.array([measures.arrays[name] for name in COMPONENTS])
    return np.concatenate([components, -components])


def _nearest_side(cosines: np.ndarray, last_axis_bias: np.ndarray | float = 0.0) -> np.ndarray:
    """Return the number of each pair's nearest side. An exact diagonal goes to the last axis."""
    n_axes = len(cosines) // 2
    weighted = cosines.copy()
    weighted[n_axes - 1 :: n_axes] *= 1 + last_axis_bias + _ROUNDING
    return weighted.argmax(axis=0)


def _common_fraction(measures: PairMeasures) -> np.ndarray:
    """Return the fraction of each pair's smaller object that lies in the other."""
    return np.maximum(measures.inside, measures.contains).round(_DEGREE_DECIMALS)


def main_codes(measures: PairMeasures) -> np.ndarray:
    """Return the index in `main_words` of each pair's main relation. The first rule that applies decides."""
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
    bias = _VERTICAL_BIAS * (1 - measures.strength) if measures.sides == PLANE_SIDES else 0.0
    codes = _FIRST_SIDE + _nearest_side(side_cosines(measures), bias)
    for code, applies in reversed(rules.items()):  # Earlier rules overwrite later ones.
        codes[applies] = code
    return codes


def phrase_codes(measures: PairMeasures, main: np.ndarray) -> np.ndarray:
    """Return the index in `phrases` of each pair's phrase, given its `main_codes`."""
    cosines = side_cosines(measures)
    n_sides, n_pairs = cosines.shape
    pairs = np.arange(n_pairs)
    is_side = main >= _FIRST_SIDE
    side = np.where(is_side, main - _FIRST_SIDE, _nearest_side(cosines))
    along = cosines[side, pairs]
    cosines[side, pairs] = -1
    neighbor = cosines.argmax(axis=0)
    slant = np.degrees(np.arctan2(cosines[neighbor, pairs], along)).round(_ANGLE_DECIMALS)
    form = np.where(is_side, np.digitize(slant, [_STRAIGHT, _A_LITTLE]), _N_SLANTS + (slant >= _CORNER))
    is_off_center = (main == _INSIDE) & (measures.strength >= _OFF_CENTER)
    stems = np.where(
        is_side | is_off_center, _FIRST_DIRECTION + (side * n_sides + neighbor) * _N_FORMS + form, main
    )
    stems[(main == _NONE) & (measures.flanks >= _MOSTLY)] = _BOTH_SIDES
    contacts = (measures.touching == 1).astype(np.int64) + are_overlapping(measures)
    contacts *= (main != _INSIDE) & (main != _CONTAINS)  # These imply overlap.
    return stems * len(_CONTACTS) + contacts


def are_overlapping(measures: PairMeasures) -> np.ndarray:
    """Return whether each pair overlaps by more than a sliver."""
    return _common_fraction(measures) >= _OVERLAPPING


def holds(measures: PairMeasures, claim: str) -> np.ndarray:
    """Return whether a main word other than "none" is true of each pair."""
    if claim in measures.sides:
        side = measures.sides.index(claim)
        main = main_codes(measures)
        is_toward = side_cosines(measures)[side] >= np.cos(np.radians(_CLAIM_ANGLE)) - _ROUNDING
        is_nearly_nested = _common_fraction(measures) >= _NEARLY_NESTED
        is_allowed = np.where(is_nearly_nested, main == _FIRST_SIDE + side, main >= _FIRST_SIDE)
        return is_toward & is_allowed & (measures.arrays[claim] >= _CLAIM_DEGREE)
    return main_codes(measures) == SHAPE_WORDS.index(claim)
