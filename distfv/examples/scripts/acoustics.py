"""A law of your own, with coefficients and a Riemann solver: sound in a layered medium."""

import numpy as np

import distfv
from distfv import Field
from distfv.ops import sqrt


class Acoustics:
    """(p / K)_t + div u = 0 and (rho u)_t + grad p = 0, where rho and K vary in space."""

    fields = (Field("compression"), Field("momentum", "kg m-2 s-1", vector=True))
    coefficients = (Field("density", "kg m-3"), Field("stiffness", "Pa"))
    # These are continuous between layers, so they are what is reconstructed.
    primitives = (Field("pressure", "Pa"), Field("velocity", "m s-1", vector=("u", "v", "w")))

    def to_primitive(self, q):
        return q.stiffness * q.compression, [m / q.density for m in q.momentum]

    def to_conserved(self, q):
        return q.pressure / q.stiffness, [q.density * u for u in q.velocity]

    def flux(self, q, axis):
        return q.velocity[axis], [q.pressure if a == axis else 0 for a in range(len(q.velocity))]

    def max_speed(self, q, axis):
        return sqrt(q.stiffness / q.density)

    def riemann(self, left, right, axis):
        zl, zr = (sqrt(q.stiffness * q.density) for q in (left, right))
        ul, ur = left.velocity[axis], right.velocity[axis]
        u = (zl * ul + zr * ur + (left.pressure - right.pressure)) / (zl + zr)
        p = (zr * left.pressure + zl * right.pressure + zl * zr * (ul - ur)) / (zl + zr)
        return u, [p if a == axis else 0 for a in range(len(left.velocity))]


initial = {
    "pressure": lambda x, y: np.exp(-((x - 0.5) ** 2 + (y - 0.5) ** 2) / 0.03**2),
    "density": lambda x, y: np.where(abs(x - 1) < 0.2, 4, 1),
    "stiffness": 1,
}
grid = distfv.Grid([(0, 1.6), (0, 1)], [480, 300])
simulation = distfv.Simulation(
    grid, Acoustics(), initial, boundary={"default": "open", "south": "wall"}
)
simulation.record("acoustics-results", end=0.9, interval=0.05, resume=True)
