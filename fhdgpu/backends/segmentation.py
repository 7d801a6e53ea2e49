"""The constants of mean shift, region merging and k-means, which all backends share."""

#: The lightness of a pixel outside the object. It is beyond every range radius, and its square fits 32 bits.
FAR = -8000
#: Mean shift stops when its squared shift falls below this, which is 0.01 in units of 1/`FIXED`².
SETTLED = 41
#: The most steps of mean shift for one pixel.
MAX_STEPS = 100
#: Filtered colors closer than this, a tenth of a unit, are one color: the filter settles no more closely.
SAME_COLOR = 7
#: As in EDISON, differences in lightness count double above this L*.
DOUBLING_LIGHTNESS = 80
#: Similar neighboring regions are fused in this many rounds, before small ones are merged.
FUSING_ROUNDS = 2
#: The chromaticity u' and v' of the white point, in 1/65536.
WHITE_U = 12966
WHITE_V = 30693
#: The most rounds of k-means.
MAX_ROUNDS = 100
