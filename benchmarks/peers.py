"""Rows of: the problem, the peer, its time, distfv's, their ratio, and the hardware."""

from operator import itemgetter

from benchmarks.floods import DAM_BREAK, UNEVEN
from benchmarks.running import bench, box, figure, nanoseconds, run, seconds
from distfv.backends.compiler import cpu_type

QUADRANTS = """
model = "euler"
boundary.default = "open"
[initial]
density.expr = "where(y > 0.5, where(x > 0.5, 1.5, 0.5323), where(x > 0.5, 0.5323, 0.138))"
pressure.expr = "where(y > 0.5, where(x > 0.5, 1.5, 0.3), where(x > 0.5, 0.3, 0.029))"
u.expr = "where(x > 0.5, 0, 1.206)"
v.expr = "where(y > 0.5, 0, 1.206)"
"""
#: A source that is as rough as a random one.
POISSON = """
model = "poisson"
equation.source.expr = "(43758.5 * sin(12989.8 * x + 78233.1 * y + 37719.3 * {})) % 1 - 0.5"
"""
CAVITY = 'model = "{}"\nfluid.viscosity = {}\nboundary.north = {{ type = "wall", u = 1 }}\n'
SINGLE = 'precision = "single"\n'


def _against(options, words, cost, unit, trials):
    """`cost` finds the peer's figure in what it prints."""
    if not options.peers:
        return
    found = options.medians(peer=lambda: cost(options.peer(words)), **trials)
    for name in trials:
        times = (f"{figure(found[x])} {unit}" for x in ("peer", name))
        ratio = f"{found['peer'] / found[name]:#.3g}"
        yield name, None, *times, ratio, f"One core, {cpu_type()['model name']}"


def flood(options):
    trials = {
        "Radial dam break": seconds(DAM_BREAK, 0.1),
        "Radial dam break, single": seconds(SINGLE + DAM_BREAK, 0.1),
        "Dam break over an uneven bed": seconds(UNEVEN + DAM_BREAK, 0.1),
        "Dam break over an uneven bed, single": seconds(SINGLE + UNEVEN + DAM_BREAK, 0.1),
    }
    yield from _against(options, "clawpack 1024 --case swe", itemgetter("seconds"), "s", trials)


def gas(options):
    case = box(1024, 1024) + QUADRANTS
    trials = {
        "Four quadrants": seconds(case, 0.01),
        "Four quadrants, single": seconds(SINGLE + case, 0.01),
    }
    yield from _against(options, "clawpack 1024 --case euler", itemgetter("seconds"), "s", trials)


def solvers(options):
    solid, flat = box(128, 128, 128) + POISSON.format("z"), box(2048, 2048) + POISSON.format(0)

    def iteration():
        found = run(f'{solid}solver.preconditioner = "jacobi"')
        return 1e3 * found["seconds"]["stepping"] / found["solver"]["iterations"]

    for words, key, unit, trials in (
        (
            "128 --dim 3 --pc jacobi",
            "ms_per_iteration",
            "ms",
            {"An iteration of Jacobi CG on 128^3": iteration},
        ),
        ("128 --dim 3 --pc pfmg", "seconds", "s", {"Poisson to 1e-8 on 128^3": seconds(solid)}),
        ("2048 --dim 2 --pc mg", "seconds", "s", {"Poisson to 1e-8 on 2048^2": seconds(flat)}),
    ):
        yield from _against(options, f"petsc {words}", itemgetter(key), unit, trials)


def cavity(options):
    trial = seconds(box(256, 256) + CAVITY.format("incompressible", 0.01), 0.5)
    trials = {"0.5 s of the cavity at Re 100 on 256^2": trial}
    yield from _against(options, "openfoam 256", lambda x: 256 * x["seconds_per_step"], "s", trials)


def lid(cells, steps, keys=""):
    """A lattice's cavity and its end: a relaxation rate of 1.8, and 0.05 cells a step."""
    case = CAVITY.format("lattice-boltzmann", (1 / 1.8 - 0.5) / 3 / 0.05 / cells[0])
    return f"{box(*cells)}{case}lattice.mach = {0.05 * 3**0.5}\n{keys}", 0.05 * steps / cells[0]


def lattice(options):
    for name, cells, steps in (
        ("D3Q19 on 192^3", [192] * 3, 128),
        ("D2Q9 on 2048^2", [2048] * 2, 256),
    ):
        for suffix, keys, dtype in (("", "", "float64"), (", single", SINGLE, "float32")):
            trials = {f"A cell-step of {name}{suffix}": nanoseconds(*lid(cells, steps, keys))}
            words = f"lbmpy {cells[0]} --dim {len(cells)} --dtype {dtype}"
            yield from _against(options, words, lambda x: 1e3 / x["rate"], "ns", trials)


def elements(options):
    for cells, degree in ((64, 1), (24, 4)):

        def node(words=("mass", "--cells", cells**3, "--degree", degree)):
            return 1e3 / bench(*words)["rate"]

        trials = {f"A node of the mass operator at degree {degree}": node}
        words = f"dolfinx {cells} --degree {degree}"
        yield from _against(options, words, lambda x: 1e3 / x["rate"], "ns", trials)


SECTIONS = (flood, gas, solvers, cavity, lattice, elements)
