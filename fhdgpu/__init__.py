"""Force histograms, color object descriptors and exact search, on CPU and CUDA."""

import lazy_loader

__version__ = "0.3.0.dev0"

# The public names are listed in __init__.pyi. Each is imported on first use, so that `import fhdgpu` loads
# neither NumPy nor Numba.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# `from fhdgpu import *` leaves out the two public subpackages, since one of them imports Matplotlib.
__all__ = [name for name in _names if name not in ("compat", "figures")]
