"""Viscous flow by the lattice Boltzmann method."""
