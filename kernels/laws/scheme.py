"""A scheme is a flux, a reconstruction and a way through time, each a value."""

from dataclasses import dataclass, field, replace

from distfv.errors import InputError
from distfv.kernels.laws import fluxes
from distfv.kernels.laws.fluxes import Flux, Waf
from distfv.kernels.laws.law import Law
from distfv.kernels.laws.reconstructions import FirstOrder, Muscl, Reconstruction, Weno5


@dataclass(frozen=True)
class Integrator:
    """Each stage takes a forward step from the last, and gives it a weight beside the start."""

    name: str
    weights: tuple[float, ...] = field(repr=False)
    courant: float = field(repr=False)


#: One stage, from face values that are first advanced by half the step.
hancock = Integrator("hancock", (1.0,), 0.9)
#: The strong-stability-preserving Runge-Kutta methods of Shu and Osher (1988).
ssp_rk2 = Integrator("ssp-rk2", (1.0, 1 / 2), 0.5)
ssp_rk3 = Integrator("ssp-rk3", (1.0, 1 / 4, 2 / 3), 0.5)


@dataclass(frozen=True)
class Scheme:
    """What is None is chosen to suit the equation and the rest: see docs/schemes.md."""

    flux: Flux | None = None
    reconstruction: Reconstruction | None = None
    integrator: Integrator | None = None
    #: Whether the axes are swept in turn, in one pass over memory and in alternating order.
    split: bool | None = None
    courant: float | None = None

    def __str__(self) -> str:
        parts = (
            getattr(x, "__name__", getattr(x, "name", x))
            for x in (self.flux, self.reconstruction, self.integrator)
        )
        sweeps = "split" if self.split else "unsplit"
        return f"{', '.join(map(str, parts))}, {sweeps}, at a Courant number of {self.courant}"

    def suited(self, law: Law) -> "Scheme":
        """With every choice made. A combination that would not work is refused."""
        own = fluxes.hllc if law.has("contact_speed") else fluxes.hll
        flux = self.flux or (fluxes.riemann if law.has("riemann") else own)
        is_waf = isinstance(flux, Waf)
        shape = self.reconstruction or (FirstOrder() if is_waf else Muscl())
        is_weno = isinstance(shape, Weno5)
        integrator = self.integrator or (ssp_rk3 if is_weno else hancock)
        split = integrator == hancock if self.split is None else self.split
        courant = integrator.courant if self.courant is None else self.courant
        if not (
            callable(flux)
            and isinstance(shape, Reconstruction)
            and isinstance(integrator, Integrator)
        ):
            raise InputError("a scheme takes values, as in Scheme(hllc, Muscl(van_leer), ssp_rk2)")
        faults = {
            f"HLLC needs contact_speed and behind_wave, which {law.name} lacks: use HLL": (
                flux is fluxes.hllc and not law.has("contact_speed")
            ),
            f"{law.name} has no Riemann solver of its own": flux is fluxes.riemann
            and not law.has("riemann"),
            "WAF is second order by itself: it takes first-order states, one stage and a split": (
                is_waf
                and (shape != FirstOrder() or integrator != hancock or not (split or law.ndim == 1))
            ),
            "WENO5 is unstable with fewer than three stages: use SSP-RK3": is_weno
            and integrator != ssp_rk3,
            "only Hancock's single stage can be split: Runge-Kutta stages exchange halos": (
                split and integrator != hancock
            ),
            f"a Courant number of {courant:g} is not between 0 and 1": not 0 < courant <= 1,
        }
        for fault in filter(faults.get, faults):
            raise InputError(fault)
        return replace(
            self,
            flux=flux,
            reconstruction=shape,
            integrator=integrator,
            split=split,
            courant=courant,
        )

    @property
    def is_centred(self) -> bool:
        """Whether the flux's viscosity comes from the step, so that each axis may use 1 / ndim."""
        return self.flux in (fluxes.lax_friedrichs, fluxes.force)
