"""The parts of a `Scheme`: fluxes, reconstructions, limiters and integrators."""

from distfv.kernels.laws.fluxes import (
    Waf,
    central_upwind,
    force,
    hll,
    hllc,
    lax_friedrichs,
    riemann,
    rusanov,
    waf,
)
from distfv.kernels.laws.reconstructions import FirstOrder, Muscl, Weno5
from distfv.kernels.laws.scheme import hancock, ssp_rk2, ssp_rk3
from distfv.kernels.limiters import GeneralisedMinmod, mc, minmod, superbee, van_albada, van_leer

__all__ = [
    "FirstOrder",
    "GeneralisedMinmod",
    "Muscl",
    "Waf",
    "Weno5",
    "central_upwind",
    "force",
    "hancock",
    "hll",
    "hllc",
    "lax_friedrichs",
    "mc",
    "minmod",
    "riemann",
    "rusanov",
    "ssp_rk2",
    "ssp_rk3",
    "superbee",
    "van_albada",
    "van_leer",
    "waf",
]
