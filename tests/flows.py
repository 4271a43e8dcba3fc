"""Short ways to set up viscous flows."""

import numpy as np

from distfv import Execution
from distfv.maps import as_map
from distfv.models.flow import Body, Flow, FlowSide
from distfv.models.lattice.problem import LatticeFlow
from distfv.models.opening import open_model
from tests.floods import alone, device

PERIODIC = {"default": FlowSide("periodic")}


def maps(grid, **values):
    return {name: as_map(grid, name, x) for name, x in values.items()}


def disc(grid, x0, y0, radius, scalar=None, sign=1):
    distance = as_map(grid, "distance", lambda x, y, *_: sign * (np.hypot(x - x0, y - y0) - radius))
    return Body(f"disc {radius}", distance, scalar)


def started(flow, end=0, backend="cpu", world=None, **how):
    model = open_model(flow, world or alone(), device(backend), Execution(**how))
    model.run(end)
    return model


def flowing(grid, viscosity, end, velocity=None, sides=None, force=(), lattice=None, **more):
    """With `lattice`, which holds its choices, by that method."""
    forces = [as_map(grid, "force", x) for x in force]
    flow = Flow(grid, viscosity, maps(grid, **velocity or {}), sides or {}, force=forces, **more)
    return started(flow if lattice is None else LatticeFlow(flow, [end], **lattice), end)


def field(model, name):
    return model.read(name, model.grid.box)


def error(model, name, exact):
    return np.nanmax(abs(field(model, name) - exact(*model.grid.centres(model.grid.box))))


def orders(errors):
    return np.log2(np.divide(errors[:-1], errors[1:]))


def drifting_vortex(viscosity, drift, t):
    """Taylor and Green's, on a square of side 2 pi."""
    decay = np.exp(-2 * viscosity * t)
    return {
        "u": lambda x, y: drift + np.sin(x - drift * t) * np.cos(y) * decay,
        "v": lambda x, y: -np.cos(x - drift * t) * np.sin(y) * decay,
        "pressure": lambda x, y: (np.cos(2 * (x - drift * t)) + np.cos(2 * y)) / 4 * decay**2,
    }
