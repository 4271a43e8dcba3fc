"""Says where and why a flood could not go on."""

import math

import numpy as np

from distfv.backends.base import Array
from distfv.grid import Index
from distfv.kernels.shallow_water import signal_rate
from distfv.models.shallow_water.geometry import geometry_in
from distfv.models.shallow_water.problem import Flood
from distfv.models.stepper import Stepper
from distfv.parallel.subdomain import Subdomain


def diagnose(flood: Flood, subdomain: Subdomain, state: Array, stepper: Stepper) -> str:
    """Collective: a message about the cell with the fastest signal."""
    worst: tuple[float, Index, list[float]] = (-math.inf, (), [])
    for slab in subdomain.box.slabs():
        h, *velocity = (state.cells(slab, row) for row in range(state.shape[0]))
        with np.errstate(all="ignore"):
            rates = np.fmin(
                signal_rate([h, *velocity], geometry_in(flood.grid, slab), flood.gravity), np.inf
            )
        if rates.max() > worst[0]:
            k = int(rates.argmax())
            worst = (float(rates.max()), slab.cell(k), [float(x.flat[k]) for x in (h, *velocity)])
    candidates = subdomain.world.everyones(worst)
    rate, cell, (depth, *speeds) = min(candidates, key=lambda one: (-one[0], one[1][::-1]))
    place = (
        f"at t = {stepper.time:.8g} s (step {stepper.steps}) in {flood.grid.describe(cell)}, "
        f"where the depth is {depth:.4g} m and the speed {math.hypot(*speeds):.4g} m/s"
    )
    if math.isinf(rate):
        return f"the state is not finite (NaN or overflow) {place}"
    step = flood.courant / rate if rate else stepper.step
    least = f"time.min_step is {stepper.min_step:.3g} s"
    return f"the time step collapsed to {step:.3g} s {place}; {least}"
