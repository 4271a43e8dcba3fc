"""MPI-distributed, multi-GPU finite-volume solvers."""

__version__ = "0.1.0"
