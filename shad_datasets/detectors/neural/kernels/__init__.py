"""Layers that numba compiles for a CPU, in single precision.

Each has a plain way in torch's operations, which it is tested against. A GPU and double precision take that one.
"""
