"""The layout of the counts behind Compass's histograms and co-occurrence matrices.

A row of counts holds, in this order, histograms of intensity, hue and saturation, which count pixels; and a histogram
of edge strength and co-occurrence matrices of luminance and of hue, which count pairs of pixels. Bins are soft: a value
has a *position* in 1/`BIN_STEPS` of a bin, and is split between the two bins around it by linear interpolation.
"""

INTENSITY_BINS = 20
HUE_BINS = 40
SATURATION_BINS = 20
EDGE_BINS = 12
#: The number of rows, and of columns, of each co-occurrence matrix.
COOCCURRENCE_LEVELS = 8
#: A co-occurrence matrix is symmetric, so only its lower triangle is kept, row by row.
COOCCURRENCE_CELLS = COOCCURRENCE_LEVELS * (COOCCURRENCE_LEVELS + 1) // 2

# The first column of each histogram or matrix. That of intensity is 0.
HUE_START = INTENSITY_BINS
SATURATION_START = HUE_START + HUE_BINS
EDGE_START = SATURATION_START + SATURATION_BINS
LUMINANCE_PAIR_START = EDGE_START + EDGE_BINS
HUE_PAIR_START = LUMINANCE_PAIR_START + COOCCURRENCE_CELLS
N_COUNTS = HUE_PAIR_START + COOCCURRENCE_CELLS

#: The weights of a value's two bins add up to this.
BIN_STEPS = 16
#: The position of the saturation of a pure, bright color. Hues are weighted by this position.
MAX_SATURATION = (SATURATION_BINS - 1) * BIN_STEPS
#: The position of the last bin of edge strength.
MAX_EDGE_POSITION = (EDGE_BINS - 1) * BIN_STEPS
#: The difference in luminance that falls about in the middle of the bins of edge strength.
EDGE_KNEE = 24
#: The (down, right) offsets from a pixel to the four partners with which it forms pairs.
#: All have the same length, and with their opposites they do not change under mirroring or quarter rotations.
PAIR_OFFSETS = ((1, 2), (2, 1), (2, -1), (1, -2))
