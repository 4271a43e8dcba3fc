"""Viscous flows, each a built-in example with some keys changed."""

import numpy as np
import pandas as pd

from validation.trials import Curve, Outcome, fields, run

MODELS = ("incompressible", "lattice-boltzmann")


def cavity(work, data, models=MODELS, cells=128, reynolds=(100, 1000)):
    """The lid-driven cavity

    Against Ghia, Ghia and Shin (1982) on the two centre lines, with 128 x 128 cells. At Re 1000
    their own values are up to 0.0185 from the converged ones.
    """
    rows, curves = [], []
    for model, number in ((x, y) for x in models for y in reynolds):
        keys = f"model={model}", f"fluid.viscosity={1 / number}", f"grid.cells={[cells] * 2}"
        end = 20 if number == 100 else 60
        out, errors = run("cavity", work, data, *keys, f"time.end={end}", "output={}"), []
        for name, axis in ("uy", "vx"):
            known = pd.read_csv(data / f"cavity/ghia{name}.csv")
            values = fields(out, name)[-1] if name == "u" else fields(out, name)[-1].T
            middle = values[:, (cells - 1) // 2 : cells // 2 + 1].mean(axis=1)
            line = np.r_[0, fields(out, axis), 1], np.r_[0, middle, float(name == "u")]
            points = (
                known.iloc[:, 0].to_numpy(),
                known.filter(regex=f"Re{number}$").to_numpy()[:, 0],
            )
            errors.append(abs(np.interp(points[0], *line) - points[1]).max())
            if number == reynolds[-1]:
                curves.append(Curve(f"{model}, Re {number}", (axis, name), line, points))
        rows.append([model, str(number), *errors])
    return Outcome(_table(["Model", "Re", "Largest error in u", "In v"], rows), curves)


def half_storage(work, data):
    """Populations in 16 bits

    The largest difference in the cavity's velocity from that in double precision, as a share of
    the lid's, on 128 x 128 cells. The last row has the Mach number raised to 0.17.
    """
    rows = []
    for number, end, more in ((100, 20, ()), (1000, 60, ()), (100, 20, ["lattice.mach=0.17"])):
        keys = "model=lattice-boltzmann", f"fluid.viscosity={1 / number}", f"time.end={end}", *more
        exact, *others = (
            fields(run("cavity", work, data, *keys, "output={}", *words), "u")[-1]
            for words in ([], ["precision=single"], ["precision=single", "lattice.storage=half"])
        )
        rows.append([str(number), *(abs(x - exact).max() for x in others)])
    return Outcome(_table(["Re", "Single", "Half"], rows))


def cylinder(work, data, models=MODELS, spacing=0.0025, reynolds=(20, 100)):
    """The cylinder in a channel

    Schaefer and Turek's (1996) cases 2D-1 and 2D-2, with 40 cells across the cylinder, against
    FeatFlow's converged values. At Re 100 the drag and the lift are their peaks.
    """
    table = pd.read_csv(data / "cylinder/transcribed/schaefer_turek1996.csv")
    known, rows = table[table["kind"] == "later"].groupby("quantity")["lower"].first(), []
    for model, number in ((x, y) for x in models for y in reynolds):
        mean = number / 100
        inflow = f'boundary.west.u.expr="{6 * mean} * y * (0.41 - y) / 0.41**2"'
        keys = f"model={model}", f"grid.spacing={spacing}", "output={gauge_interval = 0.001}"
        out = run("cylinder", work, data, *keys, inflow, f"time.end={6 if number == 100 else 12}")
        forces = pd.read_csv(out / "forces.csv").iloc[-1500:]
        drag, lift = (forces[x].to_numpy() * 20 / mean**2 for x in ("drag", "lift"))
        found = {"cd": drag.mean(), "cl": lift.mean()}
        if number == 100:
            strouhal = 0.1 * frequency(forces["time"].to_numpy(), lift)
            found = {"cd_max": drag.max(), "cl_max": lift.max(), "st": strouhal}
        for key, value in found.items():
            name = {"cd": "drag", "cl": "lift", "st": "Strouhal number"}[key[:2]]
            figures = f"{value:.4f}", f"{known[key]:.4f}", 100 * (value / known[key] - 1)
            rows.append([model, str(number), name, *figures])
    return Outcome(_table(["Model", "Re", "Of", "Computed", "Reference", "Error (%)"], rows))


def frequency(times, values):
    """From the times at which they rise through their mean."""
    values = values - values.mean()
    (k,) = np.nonzero((values[:-1] < 0) & (values[1:] >= 0))
    rising = times[k] - values[k] * (times[k + 1] - times[k]) / (values[k + 1] - values[k])
    return (len(rising) - 1) / (rising[-1] - rising[0])


def convection(work, data, cells=(64, 64, 128, 256)):
    """The heated cavity

    The hot wall's mean Nusselt number, against de Vahl Davis (1983). Later work finds 8.825 at a
    Rayleigh number of 1e6.
    """
    known, rows = pd.read_csv(data / "heated_cavity/transcribed/de_vahl_davis1983.csv"), []
    for rayleigh, nusselt, n in zip(known["Ra"], known["Nu_mean"], cells, strict=False):
        end = 25 / rayleigh**0.36
        keys = f"scalar.buoyancy={0.71 * rayleigh}", f"grid.cells={[n] * 2}", f"time.end={end}"
        out = run("convection", work, data, *keys, "output={}")
        found = pd.read_csv(out / "ledger.csv")["scalar_from_west"].iloc[-1]
        figures = f"{found:.3f}", f"{nusselt:.3f}", 100 * (found / nusselt - 1)
        rows.append([f"1e{np.log10(rayleigh):.0f}", str(n), *figures])
    return Outcome(_table(["Ra", "Cells a side", "Computed", "Reference", "Error (%)"], rows))


def taylor_green(work, data, cells=128, end=8):
    """The Taylor-Green vortex

    The mean kinetic energy at Re 1600 up to t = 8, on 128^3 cells, against the spectral solution on
    512^3 of van Rees, Leonard, Pullin and Koumoutsakos (2011).
    """
    times, known = np.loadtxt(data / "taylor_green/spectral_Re1600_512.gdiag", usecols=(0, 1)).T
    keys = f"grid.cells={[cells] * 3}", f"time.end={end}", "output={interval = 0.25, fields = []}"
    ledger = pd.read_csv(run("taylor-green", work, data, *keys) / "ledger.csv")
    line = ledger["time"].to_numpy(), ledger["energy"].to_numpy() / (2 * np.pi) ** 3
    errors = 100 * (line[1] / np.interp(line[0], times, known) - 1)
    table = {
        "Largest error in the energy (%)": [abs(errors).max()],
        "Largest divergence, over the tolerance": [ledger["divergence"].max() / 1e-8],
    }
    points = times[times <= end][::25], known[times <= end][::25]
    return Outcome(table, [Curve("Re 1600", ("time", "energy"), line, points)])


def _table(headings, rows):
    return {
        heading: [*column]
        for heading, column in zip(headings, zip(*rows, strict=True), strict=True)
    }


TRIALS = (cavity, half_storage, cylinder, convection, taylor_green)
