"""Elements, run under mpirun."""

import meshio
import netCDF4
import numpy as np
import pytest
from mpi4py import MPI

from distfv import Execution, InputError, fem
from distfv.cli.run import Request, run_case
from tests import files
from tests.floods import everyone
from validation.elements import exact, jumbled_cube, solve, wavy

pytestmark = [pytest.mark.mpi(min_size=2), pytest.mark.timeout(120)]

MESHES = {
    "jumbled": lambda comm: fem.mesh_from_arrays(*jumbled_cube(4), comm=comm),
    "periodic": lambda comm: fem.box_mesh((9, 8, 10), periodic=(True, False, False), comm=comm),
    "fewer elements than ranks": lambda comm: fem.box_mesh(1, deform=wavy, comm=comm),
}


@pytest.mark.parametrize("name", MESHES)
def test_solutions_do_not_depend_on_the_cuts_and_repeat_exactly(name):
    shared, again, single = (
        solve(MESHES[name](comm), 2, tolerance=1e-11) for comm in (None, None, MPI.COMM_SELF)
    )
    assert np.array_equal(shared.values, again.values)
    assert shared.iterations <= single.iterations + 2
    np.testing.assert_allclose(shared.gather(), single.gather(), atol=1e-8)
    assert shared.distance(exact) == pytest.approx(single.distance(exact), rel=1e-5)
    points = np.random.default_rng(0).random((20, 3))
    np.testing.assert_allclose(shared.at(points), single.at(points), atol=1e-8)
    owners = np.concatenate(MPI.COMM_WORLD.allgather(shared.space.numbers))
    assert sorted(owners) == [*range(shared.space.size)]


def test_one_file_holds_every_rank_s_part(tmp_path):
    path = MPI.COMM_WORLD.bcast(tmp_path / "places.vtu")
    fem.Space(MESHES["jumbled"](None), 2).coordinates().write(path, 'a "<name>"')
    shown = meshio.read(path)
    np.testing.assert_allclose(shown.point_data['a "<name>"'], shown.points, atol=1e-14)
    points, merged = np.unique(np.rint(shown.points * 384) / 384, axis=0, return_inverse=True)
    cut = fem.mesh_from_arrays(points, merged[shown.cells_dict["hexahedron"]])
    assert cut.total == 8 * 1536 and fem.Space(cut, 1).load(1).gather().sum() == pytest.approx(1)


def test_one_bad_element_ends_every_rank():
    points, cells = jumbled_cube(2)
    cells[77] = cells[77, ::-1][[3, 2, 1, 0, 7, 6, 5, 4]]
    with pytest.raises(InputError, match=r"element 77 .* inverted"):
        fem.mesh_from_arrays(points, cells)
    with pytest.raises(InputError, match="source is not finite"):
        fem.Space(fem.box_mesh(4), 1).load(lambda x, y, z: np.where(z > 0.9, np.inf, 0))


def test_the_example_is_sampled_across_the_cuts(tmp_path):
    out, keys = MPI.COMM_WORLD.bcast(tmp_path / "out"), ["scheme.degree=2"]
    assert not run_case(
        everyone(), Request("elements", out, keys, "cpu", Execution(), False, False, None)
    )
    with netCDF4.Dataset(out / "fields.nc") as fields:
        radii, solution = (
            np.hypot(fields["x"][:], fields["y"][:][:, None]),
            fields["solution"][0, 0],
        )
    assert np.array_equal(solution.mask, (radii < 1) | (radii > 2))
    assert abs(solution - np.log2(radii)).max() < 1e-4
    assert files.gauges(out).solution[0] == pytest.approx(0.5, abs=1e-4)
