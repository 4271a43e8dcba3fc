"""Lagrange elements on hexahedra: their bases, and their operators by sum factorisation."""
