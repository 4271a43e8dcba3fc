"""From the keys of a case to Poisson's equation, on a grid or on elements."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from distfv.case import schema
from distfv.case.flows import build_bodies
from distfv.case.formula import evaluate
from distfv.case.maps import about, build_map
from distfv.case.schema.poisson import PoissonSide
from distfv.case.schema.run import Grid as GridKeys
from distfv.elements.box import BoxMesh
from distfv.elements.unstructured import UnstructuredMesh
from distfv.errors import InputError
from distfv.grid import Grid
from distfv.io.hexahedra import read_hexahedra
from distfv.linalg.diffusion import Diffusion, Dirichlet, Neumann, Side
from distfv.linalg.solver import Settings
from distfv.maps import Map
from distfv.models.poisson import Elements, Poisson
from distfv.precision import REALS

#: Where a case has a mesh and no grid, `fields.nc` has so many cells along each of its sides.
_SAMPLES = 32


def grid_keys(case: schema.Common) -> GridKeys:
    """Without bounds, a mesh's grid is a unit cube until the mesh has been read."""
    if not _is_unplaced(case):
        return case.grid
    if case.grid.spacing or case.grid.crs or case.output.region:
        raise InputError("grid.bounds: needed with a spacing, a crs or regions of output")
    cells = case.grid.cells or [_SAMPLES] * 3
    return GridKeys.model_validate({"bounds": [[0, 1]] * 3, "cells": cells})


def build_poisson(case: schema.PoissonCase, grid: Grid, folder: Path) -> Poisson:
    def side(key: str, given: PoissonSide) -> Side:
        kind = Dirichlet if given.type == "dirichlet" else Neumann
        value = build_map(f"boundary.{key}.value", given.value, grid, folder)
        return given.type if given.type == "periodic" else kind(value)

    maps = {key: build_map(f"equation.{key}", x, grid, folder) for key, x in case.equation}
    sides = {name: side(name, x) for name, x in case.boundary if isinstance(x, PoissonSide)}
    sides |= {name: side(f"group.{name}", x) for name, x in case.boundary.group.items()}
    operator = Diffusion(maps["diffusivity"], maps["absorption"], boundary=sides)
    if distances := [body.distance for body in build_bodies(case.body, grid, folder)]:
        solid = Map("body", lambda box: sum(x.finite(grid, box) <= 0 for x in distances))
        operator = replace(operator, solid=solid)
    settings, real = Settings(**dict(case.solver)), REALS[case.precision]
    problem = Poisson(grid, operator, maps["source"], settings, case.gauges, real)
    return _on_elements(case, problem, sides, folder) if case.scheme.has_elements else problem


def _is_unplaced(case: schema.Common) -> bool:
    mesh = case.mesh if isinstance(case, schema.PoissonCase) else None
    return bool(mesh and mesh.file and not case.grid.bounds)


def _on_elements(
    case: schema.PoissonCase, problem: Poisson, sides: Mapping[str, Side], folder: Path
) -> Poisson:
    keys, grid, operator, degree = case.mesh, problem.grid, problem.operator, case.scheme.degree
    if keys and keys.file:
        path = folder / keys.file
        with about("mesh.file"):
            path.stat()
        if grid.ndim != 3:
            raise InputError("grid.bounds: a mesh needs three pairs")
        if "periodic" in sides.values():
            raise InputError("boundary: a mesh from a file cannot be periodic")
        mesh: Any = partial(UnstructuredMesh, read=partial(read_hexahedra, path), title=str(path))
    else:
        formulas = keys.deform if keys else None
        if formulas is not None and len(formulas) != grid.ndim:
            raise InputError(f"mesh.deform: needs {grid.ndim} formulas, one for each axis")
        deform = partial(_moved, formulas, grid.axes) if formulas else None
        periodic = operator.periodic(grid)
        mesh = partial(BoxMesh, grid=grid, periodic=periodic, deform=deform, order=degree)
        held = {name: x for name, x in operator.sides(grid).items() if x != "periodic"}
        operator = replace(operator, boundary=held)
    elements = Elements(mesh, degree, case.scheme.quadrature, not _is_unplaced(case))
    return replace(problem, operator=operator, elements=elements)


def _moved(formulas: Sequence[str], axes: Sequence[str], *points: Any) -> list[Any]:
    with about("mesh.deform"):
        return [evaluate(text, dict(zip(axes, points, strict=True))) for text in formulas]
