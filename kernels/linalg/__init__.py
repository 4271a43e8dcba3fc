"""Operators, Krylov iterations and multigrid."""
