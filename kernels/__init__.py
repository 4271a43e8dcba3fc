"""The numerics, in plain Python.

Nothing here knows of MPI, files or devices. Called with tracing values, a function becomes a
compiled kernel; called with NumPy arrays, it computes the same thing directly.
"""
