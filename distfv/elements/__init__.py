"""Continuous Lagrange elements on hexahedra, without matrices. `distfv.fem` is their interface."""
