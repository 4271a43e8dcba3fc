"""Cases with elements: their keys, their mesh files and their results."""

import json

import meshio
import netCDF4
import numpy as np
import pytest

from distfv import Execution, InputError, SimulationError, fem
from distfv.case.build import read_job
from distfv.cli.bench import run_benchmarks
from distfv.cli.check import check_case
from distfv.cli.run import Request, run_case
from tests import files
from tests.floods import alone
from tests.test_docs import block
from validation.elements import jumbled_cube

HEAD = 'model = "poisson"\nscheme = { method = "spectral-element", degree = 2 }\n'
BOX = "grid = { bounds = [[0, 1], [0, 2], [0, 1]], cells = [3, 4, 2] }\n"
FILE = 'mesh.file = "cube.msh"\n'
SIDES = np.array(
    [[0, 3, 7, 4], [1, 2, 6, 5], [0, 1, 5, 4], [3, 2, 6, 7], [0, 1, 2, 3], [4, 5, 6, 7]]
)


@pytest.fixture
def run(tmp_path):
    def run(text, *overrides):
        (tmp_path / "case.toml").write_text(text)
        case, out = str(tmp_path / "case.toml"), tmp_path / "out"
        assert not run_case(
            alone(), Request(case, out, overrides, "cpu", Execution(), False, True, None)
        )
        with netCDF4.Dataset(out / "fields.nc") as fields:
            centres = np.meshgrid(
                *(fields[a][:] for a in "zyx" if a in fields.variables), indexing="ij"
            )
            return centres[::-1], np.ma.filled(fields["solution"][0], np.nan)

    return run


def write_cube(path, version="2.2", binary=False):
    """As Gmsh does: with a stray point, a line, named faces, and the volume in two groups."""
    points, cells = jumbled_cube(2)
    quads = cells[:, SIDES].reshape(-1, 4)
    inlet, outlet = (quads[(points[quads, 0] == x).all(axis=1)] for x in (0, 1))
    blocks = [
        ("vertex", [[len(points)]]),
        ("line", inlet[:1, :2]),
        ("quad", inlet),
        ("quad", outlet),
    ]
    blocks += [("hexahedron", cells)] * (2 if version == "2.2" else 1)
    tags = [np.full(len(x), k + 1) for k, (_, x) in enumerate(blocks)]
    entities = np.tile([3, 5], (len(points) + 1, 1))
    entities[:4] = [[0, 1], [1, 2], [2, 3], [2, 4]]
    mesh = meshio.Mesh(
        np.r_[points, [[9, 9, 9]]],
        blocks,
        {"gmsh:dim_tags": entities},
        {"gmsh:physical": tags, "gmsh:geometrical": tags},
        {"inlet": np.array([3, 2]), "solid": np.array([5, 3])},
    )
    if version == "2.2":
        mesh.point_data.clear()
    meshio.gmsh.write(path, mesh, version, binary)


def test_a_box_gives_the_exact_polynomial_in_every_result(run, tmp_path):
    formula = '{ expr = "x * x + y * z" }'
    (x, y, z), solution = run(
        f"{HEAD}{BOX}equation.source = -2\nsolver.tolerance = 1e-12\n"
        f'boundary.default = {{ type = "dirichlet", value = {formula} }}\n'
        'boundary.top = { type = "neumann", value = { expr = "y" } }\n'
        'gauge = [{ name = "a", at = [0.3, 0.7, 0.9] }, { name = "corner", at = [1, 2, 1] }]'
    )
    assert solution == pytest.approx(x * x + y * z, abs=1e-10)
    assert [*files.gauges(tmp_path / "out").solution] == pytest.approx([0.72, 3])
    summary, shown = files.summary(tmp_path / "out"), meshio.read(tmp_path / "out/solution.vtu")
    assert (summary["cells"], summary["elements"]["nodes"]) == (24, 7 * 9 * 5)
    x, y, z = shown.points.T
    assert shown.point_data["solution"].ravel() == pytest.approx(x * x + y * z, abs=1e-10)
    cut = fem.mesh_from_arrays(shown.points, shown.cells_dict["hexahedron"])
    assert fem.Space(cut, 1).interpolate(1).integral() == pytest.approx(2)


def test_a_raster_gives_each_element_one_value(run, tmp_path):
    header = "ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n"
    (tmp_path / "k.asc").write_text(header + "1 3\n1 3\n")
    _, solution = run(
        HEAD
        + 'grid = { bounds = [[0, 2], [0, 2]], cells = [2, 2] }\nequation.diffusivity = "k.asc"\n'
        'boundary = { south = "wall", north = "wall", east = { type = "dirichlet", value = 4 } }'
    )
    assert solution == pytest.approx(np.array([[1.5, 3.5]] * 2))


def test_a_periodic_plane(run, tmp_path):
    (x, y), solution = run(
        HEAD + "grid = { bounds = [[0, 2], [0, 2]], cells = [24, 20] }\n"
        'equation.source.expr = "2 * pi**2 * sin(pi * x) * cos(pi * y)"\n'
        'boundary.default = "periodic"'
    )
    assert solution == pytest.approx(np.sin(np.pi * x) * np.cos(np.pi * y), abs=2e-4)
    assert len(meshio.read(tmp_path / "out/solution.vtu").points) == 49 * 41


@pytest.mark.parametrize("form", ["2.2", "2.2 binary", "4.1", "4.1 binary", "2.2 crlf", "4.1 crlf"])
def test_gmsh_files_name_their_sides(tmp_path, form):
    write_cube(path := tmp_path / "cube.msh", form[:3], "binary" in form)
    if "crlf" in form:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    mesh = fem.read_mesh(path)
    assert (mesh.total, mesh.bounds) == (192, [(0, 1)] * 3)
    for name, side in (("inlet", "west"), ("3", "west"), ("4", "east")):
        assert np.array_equal(mesh.groups[name], mesh.groups[side])


def test_the_mesh_in_the_manual_is_sampled_without_a_grid(run, tmp_path, capsys):
    write_cube(tmp_path / "part.msh")
    (x, _, _), solution = run(block("elements.md", "toml"), "scheme.degree=2")
    assert solution.shape == (32, 32, 32) and solution == pytest.approx(20 + 5 * x, abs=1e-5)
    check_case(alone(), str(tmp_path / "case.toml"), ["scheme.degree=2"])
    assert "inlet: Dirichlet on 24 faces" in capsys.readouterr().out


def test_elements_of_27_nodes_follow_a_curve(tmp_path):
    """The nodes are in Gmsh's order."""
    order = "000 200 220 020 002 202 222 022 100 010 001 210 201 120 221 021 102 012 212 122"
    steps = np.array([[*map(int, x)] for x in f"{order} 110 101 011 211 121 112 111".split()]) / 2
    steps[:, 2] *= 1 + steps[:, 0] * (1 - steps[:, 0]) + steps[:, 1] ** 2
    nodes = "".join(f"{k} {x} {y} {z}\n" for k, (x, y, z) in enumerate(steps, 1))
    (path := tmp_path / "one.msh").write_text(
        f"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n27\n{nodes}$EndNodes\n"
        f"$Elements\n1\n1 12 2 0 1 {' '.join(map(str, range(1, 28)))}\n$EndElements\n"
    )
    assert fem.Space(fem.read_mesh(path), 1).load(1).values.sum() == pytest.approx(1.5, abs=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('mesh.file = "absent.msh"', "mesh.file: .*absent.msh: No such file"),
        ('mesh.file = "cut.msh"', "cut.msh cannot be read as a mesh"),
        ('mesh.file = "mixed.msh"', "24 of type hexahedron and 1 of type tetra"),
        ('mesh.file = "flat.msh"', "1 of type quad.*mesh in 3-D"),
        (FILE + 'boundary.group.inlets = "wall"', "no side 'inlets'; did you mean 'inlet'"),
        (FILE + 'boundary.default = "periodic"', "cannot be periodic"),
        (
            FILE + 'gauge = { name = "far", at = [2, 0, 0] }',
            "gauge 'far' at x = 2.* outside the mesh",
        ),
        (BOX + 'mesh.deform = ["x", "y"]', "needs 3 formulas"),
        (BOX + 'mesh.deform = ["-x", "y", "z"]', r"element \(0, 0, 0\) .* inverted"),
        (BOX + 'body.distance.expr = "x"', "elements take no bodies"),
        (BOX + 'equation.source = 1\nboundary.default = "wall"', "there is no solution"),
    ],
)
def test_bad_cases_leave_no_results(run, tmp_path, text, message):
    write_cube(tmp_path / "cube.msh")
    (tmp_path / "cut.msh").write_bytes((tmp_path / "cube.msh").read_bytes()[:3000])
    points, cells = jumbled_cube(1)
    mixed = {"hexahedron": cells, "tetra": cells[:1, :4]}
    for name, blocks in (("mixed", mixed), ("flat", {"quad": cells[:1, :4]})):
        meshio.gmsh.write(tmp_path / f"{name}.msh", meshio.Mesh(points, blocks), "2.2")
    with pytest.raises(InputError, match=message):
        run(HEAD + text)
    assert not (tmp_path / "out").exists()


def test_a_solve_that_fails_says_so_in_its_summary(run, tmp_path):
    with pytest.raises(SimulationError, match="did not converge"):
        run(f"{HEAD}{BOX}equation.source = 1\nsolver.max_iterations = 1")
    assert files.summary(tmp_path / "out")["status"] == "failed"


def test_keys_of_elements_need_the_method(tmp_path):
    for text in ("scheme.degree = 3", FILE):
        (tmp_path / "case.toml").write_text(f'model = "poisson"\n{BOX}{text}')
        with pytest.raises(InputError, match="spectral-element"):
            read_job(tmp_path / "case.toml")


@pytest.mark.parametrize("name", ["mass", "bp1", "bp5"])
def test_benchmarks_count_nodes(capsys, name):
    run_benchmarks(alone(), name, 64, "cpu", None, Execution(), True, 2)
    report = json.loads(capsys.readouterr().out)
    assert report["rate"] == pytest.approx(9**3 * report["steps"] / report["seconds"] / 1e6)
    assert report["sum"] == pytest.approx(4) if name == "mass" else report["residual"] < 0.01
