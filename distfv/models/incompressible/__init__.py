"""Incompressible flow on a staggered grid, by projection."""
