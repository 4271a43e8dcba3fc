"""Saves DOLFINx's mesh, numbering and vectors. It runs in a Python that has DOLFINx, not distfv.

Usage: dolfinx_vectors.py FILE CELLS DEGREE BEND
"""

import sys

import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI

path, (cells, degree, bend) = sys.argv[1], map(int, sys.argv[2:])
cube = mesh.create_unit_cube(MPI.COMM_SELF, cells, cells, cells, mesh.CellType.hexahedron)
points = cube.geometry.x
points += 0.1 * bend * np.sin(3 * points[:, [1, 2, 0]] + 2 * points[:, [2, 0, 1]])
space = fem.functionspace(cube, ("Lagrange", degree))
f, v = fem.Function(space), ufl.TestFunction(space)
f.interpolate(lambda x: x[0] + bend * np.sin(4 * x[1]) * np.exp(x[2]))
# The mass needs degree + 2 points along an axis. No rule is exact for the stiffness.
dx = ufl.dx(metadata={"quadrature_degree": 2 * degree + 3})
forms = {"mass": f * v * dx, "stiffness": ufl.dot(ufl.grad(f), ufl.grad(v)) * dx}
np.savez(
    path,
    points=points,
    cells=cube.geometry.dofmaps[0],
    dofs=space.dofmap.list,
    dof_points=space.element.basix_element.points,
    f=f.x.array,
    **{name: fem.assemble_vector(fem.form(form)).array for name, form in forms.items()},
)
