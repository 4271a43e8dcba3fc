"""Elements against DOLFINx and against an exact solution.

`python -m validation.elements BACKEND FOLDER` prints the errors on however many ranks run it.
"""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from distfv import fem
from validation.flow import _table
from validation.trials import Outcome

DEGREES = (1, 2, 3, 4)
_VTK = [0, 1, 3, 2, 4, 5, 7, 6]


def exact(x, y, z):
    return np.sin(2 * x + 0.3) * np.cos(3 * y) * np.exp(z)


def wavy(x, y, z):
    """A map of the unit cube that keeps its top flat."""
    return x + 0.1 * np.sin(3 * y + z), y + 0.1 * np.sin(2 * x + z), z + 0.2 * x * y * (1 - z)


def solve(mesh, degree, backend="cpu", **settings):
    """The top has a flux, which there equals the solution, and the other sides have values."""
    sides = {"default": fem.Dirichlet(exact), "top": fem.Neumann(exact)}
    space = fem.Space(mesh, degree, backend=backend)
    solver = fem.Solver(space, fem.Diffusion(boundary=sides), **settings)
    return solver.solve(lambda *point: 12 * exact(*point))


def jumbled_cube(cells, seed=0):
    """Points and cells: each cube is cut into six tetrahedra, and each of those into four
    hexahedra. Every one is then turned at random, and the points and cells are shuffled."""
    corners, random = [], np.random.default_rng(seed)
    for axes in itertools.permutations(range(3)):
        tetrahedron = np.cumsum([[0, 0, 0], *np.eye(3)[[*axes]]], axis=0)
        for k in range(4):
            tip, others = tetrahedron[k], np.delete(tetrahedron, k, 0)
            others = others if np.linalg.det(others - tip) > 0 else others[::-1]
            picks = ([bool(corner >> a & 1) for a in range(3)] for corner in range(8))
            corners.append([np.mean([tip, *others[pick]], axis=0) for pick in picks])
    places = np.array(corners) + np.indices([cells] * 3).reshape(3, -1).T[:, None, None]
    points, table = np.unique(np.rint(12 * places).reshape(-1, 3), axis=0, return_inverse=True)
    cube, turns = np.arange(8).reshape(2, 2, 2), []
    for axes, signs in itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    ):
        if np.linalg.det(np.eye(3)[[*axes]]) * np.prod(signs) > 0:
            turns.append(cube.transpose(axes)[:: signs[0], :: signs[1], :: signs[2]].ravel())
    table = random.permutation(table.reshape(-1, 8))
    table = np.take_along_axis(table, random.choice(turns, len(table)), 1)
    order = random.permutation(len(points))
    return points[order] / (12 * cells), np.argsort(order)[table][:, _VTK]


def write_jumbled_cube(folder, cells):
    import meshio

    (points, table), path = jumbled_cube(cells), Path(folder, f"cube-{cells}.msh")
    meshio.gmsh.write(path, meshio.Mesh(points, [("hexahedron", table)]))
    return path


def order_of(meshes, degree, backend="cpu"):
    """From a mesh and one that is twice as fine."""
    coarse, fine = (solve(x, degree, backend, tolerance=1e-12).distance(exact) for x in meshes)
    return float(np.log2(coarse / fine))


def _measure(backend, folder):
    boxes = [fem.box_mesh(cells, deform=wavy, order=2) for cells in (6, 12)]
    files = [fem.read_mesh(Path(folder, f"cube-{cells}.msh")) for cells in (3, 6)]
    small = fem.box_mesh(2, deform=wavy, order=2)
    found = {
        "Bent box": [order_of(boxes, degree, backend) for degree in DEGREES],
        "Gmsh file": [order_of(files, degree, backend) for degree in DEGREES],
        "errors": [solve(small, k, backend, tolerance=1e-12).distance(exact) for k in (2, 4, 6, 8)],
    }
    if small.world.is_root:
        print(json.dumps(found))


def element_orders(work, data):
    """The convergence of elements

    A smooth solution with Dirichlet and Neumann sides. The orders of its L2 error, at degrees 1 to
    4, are from 6^3 and 12^3 curved elements, and from Gmsh files of 648 and 5,184 elements that
    were cut from tetrahedra and turned at random. The last column has 2^3 curved elements.
    """
    for cells in (3, 6):
        write_jumbled_cube(work, cells)
    rows = []
    for backend, ranks in (("cpu", 1), ("cpu", 2), ("cpu", 3), ("cpu", 5), ("opencl", 1)):
        words = ["mpirun", "-n", str(ranks), sys.executable, "-m", "mpi4py", "-m", __name__]
        root = Path(__file__).parents[1]
        found = json.loads(subprocess.check_output([*words, backend, work], cwd=root, timeout=900))
        formats = zip(found.values(), (".2f", ".2f", ".1e"), strict=True)
        rows.append(
            [backend, str(ranks), *(", ".join(f"{x:{how}}" for x in xs) for xs, how in formats)]
        )
    headings = "Back end", "Ranks", "Bent box", "Gmsh file", "Errors at degrees 2, 4, 6 and 8"
    return Outcome(_table(headings, rows))


def element_iterations(work, data):
    """The iterations of p-multigrid

    To 1e-8, for a constant source in a box of about a million nodes whose sides are at zero.
    """
    table = {"Degree": ["Cubes", "Elements 16 times as wide as tall"]}
    for degree in range(1, 9):
        meshes = (fem.box_mesh(100 // degree, [(0, 1), (0, 1), (0, z)]) for z in (1, 1 / 16))
        table[str(degree)] = [fem.Solver(fem.Space(x, degree)).solve(1).iterations for x in meshes]
    return Outcome(table)


def against_dolfinx(work, data):
    """Elements against DOLFINx

    DOLFINx's arrays of points, cells and degrees of freedom are handed over, with a function's
    values. The differences between the assembled vectors are shares of their largest entries. In
    the first row the function is x, and the entries of its load sum to 1/2.
    """
    script, rows = Path(__file__).with_name("dolfinx_vectors.py"), []
    for cells, degree, bend in [(10, 1, 0), *((4, degree, 1) for degree in DEGREES)]:
        words = script, work / "dolfinx.npz", *map(str, (cells, degree, bend))
        subprocess.run([os.environ["DOLFINX_PYTHON"], *words], check=True, timeout=900)
        with np.load(work / "dolfinx.npz") as theirs:
            mesh = fem.mesh_from_arrays(theirs["points"], theirs["cells"], ordering="tensor")
            space = fem.Space(mesh, degree, dofs=theirs["dofs"], dof_points=theirs["dof_points"])
            f = space.field(theirs["f"])
            ours = {"mass": space.load(f).gather(), "stiffness": space.stiffness()(f).gather()}
            assert bend or abs(ours["mass"].sum() - 0.5) < 1e-14
            gaps = [abs(x - theirs[k]).max() / abs(theirs[k]).max() for k, x in ours.items()]
        rows.append([f"{cells}^3, {'bent' if bend else 'straight'}", str(degree), *gaps])
    headings = "Elements", "Degree", "Load", "Stiffness"
    return Outcome(_table(headings, rows))


TRIALS = (element_orders, element_iterations, against_dolfinx)

if __name__ == "__main__":
    _measure(*sys.argv[1:])
