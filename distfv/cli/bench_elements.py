"""Benchmarks of elements in a cube: the mass operator, and CEED's bake-off problems 1 and 5.

Both problems are iterations of CG on a bent mesh, with factors stored at every point. BP1 solves
for the mass with degree + 2 Gauss points and no preconditioner. BP5 solves for the stiffness at the
nodes themselves, with sides at zero and Jacobi's preconditioner.
"""

from typing import Any

import numpy as np

from distfv.cli.bench_solvers import timed_solves
from distfv.cli.timing import Bench, solver_figures
from distfv.elements.assembly import Assembly
from distfv.elements.box import BoxMesh
from distfv.elements.helmholtz import Helmholtz, Material
from distfv.elements.lagrange import Coefficient, Lagrange
from distfv.elements.system import ElementSystem
from distfv.examples.liquids import cube
from distfv.linalg.diffusion import Diffusion, Neumann
from distfv.linalg.solver import Settings
from distfv.runs.summary import machinery

#: The degree of each, by default.
ELEMENTS = {"mass": 4, "bp1": 7, "bp5": 7}
_PRODUCTS, _ITERATIONS = 10, 50


def bend(x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    """A smooth map of the unit cube onto itself, which leaves no element a parallelepiped."""
    bulge = 0.1 * np.sin(np.pi * x) * np.sin(np.pi * y) * np.sin(np.pi * z)
    return x + bulge, y - bulge * z, z + bulge * x


def measure_elements(bench: Bench, name: str) -> dict[str, Any]:
    """Collective. An update is one product, or one iteration, at one node."""
    world, transport = bench.world, bench.open_transport()
    mesh = BoxMesh(world, cube(3, bench.cells), deform=None if name == "mass" else bend)
    lagrange = Lagrange.of(mesh, bench.degree or ELEMENTS[name])
    assembly = Assembly(lagrange, transport, bench.execution.graphs)
    if name == "mass":
        found = _mass(bench, assembly, lagrange)
    else:
        is_mass = name == "bp1"
        given = Diffusion(0.0, 1.0, boundary=Neumann()) if is_mass else Diffusion()
        settings = Settings("cg", "none" if is_mass else "jacobi", max_iterations=_ITERATIONS)
        rule = "gauss" if is_mass else "lobatto"
        system = ElementSystem(assembly, lagrange, given, settings, bench.real, quadrature=rule)
        noise = np.random.default_rng(world.rank)
        system.load(noise.standard_normal((1, lagrange.nodes.owned)))
        found = timed_solves(bench, system, name, lagrange.size, is_cut_short=True)
    sizes = {"cells": mesh.total, "degree": lagrange.degree, "unknowns": lagrange.size}
    return sizes | found | machinery(transport, world.size > 1)


def _mass(bench: Bench, assembly: Assembly, lagrange: Lagrange) -> dict[str, Any]:
    """The load of 1 + x + 2 y + 3 z, from its values at the nodes. The entries sum to 4."""
    vectors = assembly.vectors(lagrange, bench.real, 1)
    space, material = vectors.space, Material(Coefficient("k", 0.0), Coefficient("c", 1.0))
    product = Helmholtz(assembly, vectors, lagrange.rule(), material, solves=False).product
    f = lagrange.interpolated(Coefficient("f", lambda x, y, z: 1 + x + 2 * y + 3 * z))
    products = space.recorded(product(space.holding([f]), b := space.vector(), None) * _PRODUCTS)
    found = solver_figures("mass", lagrange.size, _PRODUCTS, bench.median(products))
    return found | {"sum": sum(bench.world.everyones(space.take(b).sum()))}
