"""The lattice Boltzmann method, in units of a cell and a step."""
