"""What all backends share to model a picture's background, from a ring of pixels around its border.

All in integers, so that every device finds the same object. A model is 14 numbers. For red, green
and blue in sixteenths of a level: the mean, the slope across, the slope down and a vignette; then the
width of a frame to skip; then whether to judge by hue. With u and v from −64 to 64 inside the frame,
the shade at a pixel is mean + across · u / 64 + down · v / 64 + vignette · (u² + v² − 5472) / 4096.
"""

import numpy as np

_SIDE, _EDGE = np.arange(-64, 64, 8), np.full(16, 64)
_U = np.concatenate([_SIDE, _EDGE, -_SIDE, -_EDGE])
_V = np.concatenate([-_EDGE, _SIDE, _EDGE, -_SIDE])

#: (4, 64): the model's terms in 1/4096, clockwise around the picture. Over this ring they are orthogonal.
TERMS = np.stack([np.full(64, 4096), 64 * _U, 64 * _V, _U**2 + _V**2 - 5472])
#: The 12 samples at and beside the four corners, which an object seldom covers.
AT_CORNER = np.abs(_U) + np.abs(_V) >= 120
#: Samples further from the model than these are taken for the object, in successive fits.
OUTLIERS = np.array([64, 32, 20])
#: Taken modulo a picture's size, these fall all over it.
SCATTER = np.arange(512) * 2654435761

THREE_SIDES = 43  # as many samples as three sides have, less a few
# In 8-bit levels. The least tolerance covers COIL's backdrop, which strays from its padding by that much.
LEAST_TOLERANCE = 14
MOST_NOISE = 17
MOST_NOISE_IN_HUE = 9  # fur and foliage are one hue too, but less evenly
TONE = 24  # colors this close count as one

#: The same numbers, for backgrounds.cu.
DEFINES = {
    "THREE_SIDES": THREE_SIDES,
    "LEAST_TOLERANCE": LEAST_TOLERANCE,
    "MOST_NOISE": MOST_NOISE,
    "MOST_NOISE_IN_HUE": MOST_NOISE_IN_HUE,
    "TONE": TONE,
}
