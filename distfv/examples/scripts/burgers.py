"""A law of your own: in Burgers's equation a sine wave steepens into a shock."""

import numpy as np

import distfv


class Burgers:
    """u_t + (u^2 / 2)_x = 0."""

    fields = (distfv.Field("u", units="m s-1"),)

    def flux(self, q, axis):
        return (q.u * q.u / 2,)

    def max_speed(self, q, axis):
        return abs(q.u)


grid = distfv.Grid((0, 2 * np.pi), 400)
simulation = distfv.Simulation(grid, Burgers(), {"u": np.sin}, boundary="periodic")
simulation.record("burgers-results", end=2, interval=0.5, resume=True)
