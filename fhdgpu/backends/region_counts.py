"""The layout of a tally: the counts behind Compass's histograms."""

#: Bins of intensity, hue, saturation and edge strength, and levels of each co-occurrence matrix.
INTENSITY_BINS, HUE_BINS, SATURATION_BINS, EDGE_BINS, COOCCURRENCE_LEVELS = 20, 40, 20, 12, 8
#: A co-occurrence matrix is symmetric, so only a triangle is kept.
COOCCURRENCE_CELLS = COOCCURRENCE_LEVELS * (COOCCURRENCE_LEVELS + 1) // 2

HUE_START = INTENSITY_BINS
SATURATION_START = HUE_START + HUE_BINS
EDGE_START = SATURATION_START + SATURATION_BINS
LUMINANCE_PAIR_START = EDGE_START + EDGE_BINS
HUE_PAIR_START = LUMINANCE_PAIR_START + COOCCURRENCE_CELLS
N_COUNTS = HUE_PAIR_START + COOCCURRENCE_CELLS

#: A value is shared between its two bins in this many parts.
BIN_STEPS = 16
#: The saturation of a pure, bright color; hues are weighted by saturation.
MAX_SATURATION = (SATURATION_BINS - 1) * BIN_STEPS
#: The strongest edge, in parts of a bin.
MAX_EDGE_POSITION = (EDGE_BINS - 1) * BIN_STEPS
#: From a pixel to its partners, down and across. All have one length, and the set is its own mirror image.
PAIR_OFFSETS = ((1, 2), (2, 1), (2, -1), (1, -2))
