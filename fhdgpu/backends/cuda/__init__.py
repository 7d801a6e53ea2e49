"""The CUDA backend, which launches the kernels in `fhdgpu/kernels` through CuPy.

`runtime` and `constants` can be imported without CuPy. Every other module needs it.
"""
