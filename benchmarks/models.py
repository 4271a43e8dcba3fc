"""Rows for the machine, for the other models, and for the bench command's rates."""

import subprocess

from benchmarks.peers import QUADRANTS, SINGLE, lid
from benchmarks.running import bench, box, figure, nanoseconds, phases, run
from distfv.backends.compiler import find_compiler

_RATES = (
    *("shallow-water", "terrain", "refined", "quadrant", "tenth", "flood", "catchment"),
    *("euler", "euler-3d", "bp1", "bp5"),
)


def machine(options):
    found = run(box(8, 8), 1)
    version = subprocess.check_output([find_compiler()[0], "--version"], text=True).splitlines()[0]
    yield "Processor", found["devices"][0].rpartition(",")[0]
    yield "Software", f"{version}, {found['versions']['mpi']}, Python {found['versions']['python']}"
    yield "Copying on one core", f"{bench('copy')['bandwidth']:.0f} GB/s"


def others(options):
    sizes = {"2048^2": ((2048, 2048), 0.005), "161^3": ((161, 161, 161), 0.05)}
    t = options.medians(
        **{k: nanoseconds(box(*x) + QUADRANTS, end) for k, (x, end) in sizes.items()}
    )
    yield "A cell-step of a gas", ", ".join(f"{figure(x)} ns on {k}" for k, x in t.items())
    keys = {
        "plain": "",
        "cumulant": 'lattice.collision = "cumulant"',
        "half": 'lattice.storage = "half"',
    }
    t = options.medians(
        **{k: nanoseconds(*lid([192] * 3, 64, SINGLE + x)) for k, x in keys.items()}
    )
    costs = f"{t['cumulant'] / t['plain']:.2f} and {t['half'] / t['plain']:.2f} times as long"
    yield "D3Q19 in single with the cumulant collision, and stored in 16 bits", costs
    (peak,) = run(*lid([256] * 3, 8, SINGLE))["peaks"]
    yield "Peak memory of D3Q19 on 256^3 in single", f"{peak / 256**3:.1f} bytes a cell"
    for degree in (1, 4, 8):
        scheme = f'scheme = {{ method = "spectral-element", degree = {degree} }}\n'
        case = f'{box(*[96 // degree] * 3)}model = "poisson"\nequation.source = 1\n{scheme}'
        times = "{} s to solve, {} s in all".format(*phases(options, case))
        yield f"Poisson to 1e-8 on 97^3 nodes of degree {degree}", times


def rates(options):
    for name in _RATES:
        size = ["--cells", 15**3, "--degree", 7] if name.startswith("bp") else []
        found = (bench(name, *size, "--precision", x)["rate"] for x in ("double", "single"))
        yield f"`{name}`", None, *(f"{rate:.0f}" for rate in found)


SECTIONS = (machine, others, rates)
