"""A GPU's backend, which launches kernels through CuPy, and the headers that all kernels share.

`gpus` and `constants` can be imported without CuPy. Every other module needs it.
"""
