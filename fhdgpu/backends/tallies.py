"""The layout of a tally: the counts behind Compass's histograms."""

#: Bins of intensity, hue, saturation and edge strength, and levels of each co-occurrence matrix.
INTENSITIES, HUES, SATURATIONS, EDGES, LEVELS = 20, 40, 20, 12, 8
#: A co-occurrence matrix is symmetric, so only a triangle is kept.
CELLS = LEVELS * (LEVELS + 1) // 2

HUE_AT = INTENSITIES
SATURATION_AT = HUE_AT + HUES
EDGE_AT = SATURATION_AT + SATURATIONS
LUMINANCE_PAIR_AT = EDGE_AT + EDGES
HUE_PAIR_AT = LUMINANCE_PAIR_AT + CELLS
WIDTH = HUE_PAIR_AT + CELLS

#: A value is shared between its two bins in this many parts.
PARTS = 16
#: The saturation of a pure, bright color; hues are weighted by saturation.
SATURATED = (SATURATIONS - 1) * PARTS
#: The strongest edge, in parts of a bin.
LAST_EDGE = (EDGES - 1) * PARTS
#: From a pixel to its partners, down and across. All have one length, and the set is its own mirror image.
STEPS = ((1, 2), (2, 1), (2, -1), (1, -2))
