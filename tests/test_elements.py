"""Elements against Basix and exact solutions. validation/elements.py has the longer trials."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from distfv import InputError, SimulationError, fem
from distfv.backends.cpu import CpuBackend
from distfv.codegen.elements import gpu_source, group_lanes
from distfv.elements import assembly
from distfv.elements.topology import Cells, Topology
from distfv.fem import Diffusion, Dirichlet, Neumann, Solver, Space, box_mesh
from tests.hexahedra import assembled, lagrange
from tests.test_nvrtc import compile_for_h100
from validation.elements import exact, jumbled_cube, order_of, solve, wavy, write_jumbled_cube

TENSOR = [0, 1, 3, 2, 4, 5, 7, 6]


def close(found, expected):
    assert abs(found - expected).max() < 1e-12 * abs(expected).max()


def bent_jumble(cells=1):
    points, table = jumbled_cube(cells)
    return np.transpose(wavy(*points.T)), table


def test_the_load_of_x_on_a_thousand_trilinear_cells(backend_name):
    space = Space(box_mesh(10), 1, backend=backend_name)
    corners = space.coordinates().gather().T[space._lagrange.labels[space._lagrange.table]]
    places, _, mass, _ = assembled(corners.reshape(-1, 8, 3), 1)
    order = KDTree(places).query(space.coordinates().gather().T)[1]
    for source in (space.interpolate(lambda x, y, z: x), lambda x, y, z: x):
        load = space.load(source).gather()
        close(load, (mass @ places[:, 0])[order])
        assert load.shape == (1331,) and load.sum() == pytest.approx(0.5, abs=1e-14)


@pytest.mark.parametrize("degree", [1, 2, 3, 4])
def test_operators_match_basix_on_bent_and_turned_cells(degree):
    (points, cells), k, c = bent_jumble(), lambda x, y, z: 1 + x * y, lambda x, y, z: np.exp(z)
    places, dofs, mass, stiffness = assembled(points[cells[:, TENSOR]], degree, k, c)
    x = np.random.default_rng(degree).standard_normal(len(places))

    space = Space(fem.mesh_from_arrays(points, cells), degree)
    order = KDTree(places).query(space.coordinates().gather().T)[1]
    assert sorted(order) == [*range(len(places))]
    close(space.stiffness(k)(space.field(x[order])).gather(), (stiffness @ x)[order])
    close(space.load(c).gather(), mass.sum(axis=1)[order])

    mesh = fem.mesh_from_arrays(points, cells[:, TENSOR], ordering="tensor")
    theirs = Space(mesh, degree, dofs=dofs, dof_points=lagrange(degree).points)
    close(theirs.mass(c)(theirs.field(x)).gather(), mass @ x)
    if degree == 2:
        close(theirs.helmholtz(k, c)(theirs.field(x)).gather(), (stiffness + mass) @ x)
        diagonal = Solver(theirs, Diffusion(k, c), preconditioner="none")._system.operator.diagonal
        close(diagonal, (stiffness + mass).diagonal()[theirs.numbers])
        with pytest.raises(InputError, match="shares a number with a node elsewhere"):
            Space(mesh, degree, dofs=dofs)


def test_sheared_elements_keep_their_factors_once():
    points, cells = jumbled_cube(1)
    lattice = Space(box_mesh(2), 1)
    points = lattice.coordinates().gather().T @ [[1, 0.25, 0], [0, 2, 0.5], [0.125, 0, 1]]
    cells = lattice.numbers[lattice._lagrange.table].reshape(-1, 8)
    mesh, k = fem.mesh_from_arrays(points, cells, ordering="tensor"), np.arange(1.0, 9)
    _, dofs, mass, stiffness = assembled(points[cells], 2, lambda *_: k[:, None])
    space, x = Space(mesh, 2, dofs=dofs, dof_points=lagrange(2).points), np.cos(np.arange(125.0))
    assert mesh.is_affine
    close(space.helmholtz(k, 3)(space.field(x)).gather(), (stiffness + 3 * mass) @ x)


@pytest.mark.parametrize("degree", [1, 2])
def test_the_order_on_a_gmsh_mesh_whose_elements_are_turned(tmp_path, degree):
    meshes = [fem.read_mesh(write_jumbled_cube(tmp_path, cells)) for cells in (3, 6)]
    assert order_of(meshes, degree) > degree + 0.9


def test_the_order_on_a_bent_box(backend_name):
    assert order_of([box_mesh(n, deform=wavy) for n in (6, 12)], 2, backend_name) > 2.9


def test_errors_fall_exponentially_in_few_iterations():
    degrees = 1, 2, 3, 4, 8
    solutions = [solve(box_mesh(2), degree, tolerance=1e-12) for degree in degrees]
    errors = np.array([one.distance(exact) for one in solutions])
    assert (errors[:-1] / errors[1:] > 8.0 ** np.diff(degrees)).all()
    assert max(one.iterations for one in solutions) <= 15


@pytest.mark.parametrize(("degree", "height"), [(1, 1), (1, 0.05), (2, 1), (4, 0.05), (4, 20)])
def test_iterations_stay_few_on_larger_and_stretched_boxes(degree, height):
    space = Space(box_mesh(32 // degree, [(0, 1), (0, 1), (0, height)]), degree)
    assert Solver(space).solve(1).iterations <= 20


def test_three_components_are_one_system():
    space, exacts = (
        Space(box_mesh(3, deform=wavy), 2),
        (lambda x, y, z: x * x, 1.5, lambda x, y, z: y * z),
    )
    given = Diffusion(boundary=Dirichlet(exacts))
    solver = Solver(space, given, components=3, preconditioner="jacobi", tolerance=1e-12)
    solution = solver.solve((-2, 0, 0))
    assert solution.distance(exacts) < 1e-10
    assert solution.at([[0.5, 0.5, 0.5]]).ravel() == pytest.approx([0.25, 1.5, 0.25])
    for source in (space.load((-2, 0, 0)), space.interpolate((-2, 0, 0))):
        assert solver.solve(source, guess=solution).iterations <= 1


@pytest.mark.parametrize(
    ("method", "preconditioner"),
    [("pipelined-cg", "chebyshev"), ("bicgstab", "jacobi"), ("gmres", "jacobi")],
)
def test_the_other_methods_agree(method, preconditioner):
    mesh = box_mesh(3, deform=wavy)
    found = solve(mesh, 2, method=method, preconditioner=preconditioner, tolerance=1e-11)
    assert found.gather() == pytest.approx(solve(mesh, 2, tolerance=1e-11).gather(), abs=1e-8)


def test_a_diffusivity_may_jump_at_a_face_where_lobatto_reads_it():
    sides = {"default": Neumann(), "west": Dirichlet(0), "east": Neumann(0.25)}
    given = Diffusion(lambda x, y, z: np.where(x < 0.5, 1, 4), boundary=sides)
    space = Space(box_mesh(4), 2, quadrature="lobatto")
    solution = Solver(space, given, preconditioner="jacobi", tolerance=1e-12).solve(0)
    assert solution.distance(lambda x, y, z: np.minimum(x, 0.375 + x / 4)) < 1e-10


def test_each_floating_piece_has_a_mean_of_zero():
    points, cells = jumbled_cube(3)
    mesh = fem.mesh_from_arrays(np.r_[points, points + 2], np.r_[cells, cells + len(points)])
    solver = Solver(Space(mesh, 2), Diffusion(boundary=Neumann()))
    solution = solver.solve(lambda x, y, z: np.pi**2 * np.cos(np.pi * x))
    assert solution.distance(lambda x, y, z: np.cos(np.pi * x)) < 3e-3
    with pytest.raises(InputError, match=r"no solution.*piece of the mesh with element"):
        solver.solve(lambda x, y, z: np.sign(x - 1.5))


@pytest.mark.parametrize("seed", range(5))
def test_any_mesh_keeps_the_operator_s_properties(seed):
    random, (points, cells) = np.random.default_rng(seed), jumbled_cube(2, seed)
    points = points + random.uniform(-0.008, 0.008, points.shape) + 10.0**seed
    space = Space(fem.mesh_from_arrays(points, cells), 3)
    stiffness, (x, y) = space.stiffness(), random.standard_normal((2, space.size))
    images = [stiffness(space.field(one)).gather() for one in (x, y, 1 + 0 * x, x)]
    assert y @ images[0] == pytest.approx(x @ images[1], abs=1e-9) and x @ images[0] > 0
    assert abs(images[2]).max() < 1e-13 and np.array_equal(images[0], images[3])
    places = random.uniform(0.02, 0.98, (40, 3)) + 10.0**seed
    assert pytest.approx(places, abs=1e-9) == space.coordinates().at(places).T
    assert np.isnan(space.coordinates().at(places + 1)).all()


def test_threads_add_from_chunks_that_share_no_node(monkeypatch):
    monkeypatch.setattr(assembly, "_CHUNK_NODES", 256)
    mesh = fem.mesh_from_arrays(*jumbled_cube(4))
    monkeypatch.setattr(mesh.world, "threads", 1)
    alone = Space(mesh, 3)
    monkeypatch.setattr(mesh.world, "threads", 3)
    space, x = Space(mesh, 3), np.cos(np.arange(alone.size))
    if space._assembly.backend.threads == 1:
        pytest.skip("the compiler has no OpenMP")
    close(space.mass()(space.field(x)).gather(), alone.mass()(alone.field(x)).gather())
    lanes = space._assembly.backend.lanes("float64", 16)
    chunks, (colours, *_) = space._assembly._chunks(lanes, 64)
    assert len(colours) > 1
    for first, last in colours:
        cells = [space._assembly.order[slice(*x)] for x in lanes * chunks.get().reshape(-1, 2)]
        nodes = np.concatenate([np.unique(space._lagrange.table[x]) for x in cells[first:last]])
        assert len(set(nodes)) == len(nodes)


def test_the_curve_steps_only_between_neighbours():
    lattice = Space(box_mesh(8), 1)
    cells = lattice.numbers[lattice._lagrange.table].reshape(-1, 8)
    whole = Topology(Cells(lattice.coordinates().gather().T, cells, ordering="tensor"))
    middles = whole.points[cells[whole.curve()]].mean(axis=1)
    assert abs(np.diff(middles, axis=0)).sum(axis=1) == pytest.approx(1 / 8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda p, c: c.__setitem__(5, c[5, [4, 5, 6, 7, 0, 1, 2, 3]]),
            "element 5 at x = .* inverted",
        ),
        (lambda p, c: c.__setitem__(5, c[5, TENSOR]), "element 5 at .* tangled"),
        (lambda p, c: c.__setitem__((5, 1), c[5, 0]), "element 5 .* lists a point twice"),
        (lambda p, c: c.__setitem__((5, 1), 999), "row 5 of cells names point 999"),
        (lambda p, c: c.__setitem__(5, c[6]), "have one face"),
        (lambda p, c: p.__setitem__(c[0, 0], np.nan), "element 0 has a point that is not finite"),
    ],
)
def test_a_bad_element_is_named(change, message):
    points, cells = jumbled_cube(1)
    change(points, cells)
    with pytest.raises(InputError, match=message):
        fem.mesh_from_arrays(points, cells)


@pytest.mark.parametrize("splits", [(2, 2), (3, 3), (1, 2), (5, 3)])
def test_hanging_nodes_are_refused(splits):
    points, cells = [], []
    for counts, span in (((1, 1, 1), (0, 1)), ((1, *splits), (1, 2))):
        lattice = Space(box_mesh(counts, [span, (0, 1), (0, 1)]), 1)
        cells.append(lattice.numbers[lattice._lagrange.table].reshape(-1, 8) + 8 * len(cells))
        points.append(lattice.coordinates().gather().T)
    merged, numbers = np.unique(np.vstack(points).round(12), axis=0, return_inverse=True)
    merged[:, 0] += 0.3 * merged[:, 1] * merged[:, 2]  # which warps the faces that meet
    with pytest.raises(InputError, match=r"touch at x = 1.* hanging nodes"):
        fem.mesh_from_arrays(merged, numbers[np.vstack(cells)], ordering="tensor")


def test_other_bad_input_is_refused():
    (points, cells), space = jumbled_cube(1), Space(box_mesh(2), 2)
    apart = np.r_[points, np.add(points, [1, 0, 0])], np.r_[cells, cells + len(points)]
    for attempt, message in [
        (lambda: fem.mesh_from_arrays(*apart), "two points lie at x = 1"),
        (lambda: fem.mesh_from_arrays(points, cells[:, :4]), "rows of 8 or 27"),
        (lambda: box_mesh(4, deform=lambda x, y, z: (np.sin(4 * x), y, z)), r"element \(2, 0, 0\)"),
        (lambda: box_mesh(2, deform=lambda x, y, z: x), "deform must take arrays"),
        (lambda: box_mesh(100_000), "GB of memory"),
        (lambda: Space(space.mesh, 9), "degree must be a whole number from 1 to 8"),
        (lambda: space.load(lambda x: x), "source must be a function of arrays"),
        (
            lambda: space.load(lambda x, y, z: np.where(x > 0.5, np.nan, 0)),
            r"finite in element \(1, 0",
        ),
        (lambda: Solver(space, Diffusion(-1)), "diffusivity is negative"),
        (lambda: Solver(space, Diffusion(0)), "absorption are zero around"),
        (lambda: Solver(space, Diffusion(boundary={"wets": Neumann()})), "did you mean 'west'"),
        (lambda: space.mass()(Space(space.mesh, 1).interpolate(1)), "no field of this space"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()
    with pytest.raises(SimulationError, match="did not converge: after 2 iterations"):
        solve(box_mesh(3, deform=wavy), 2, preconditioner="jacobi", max_iterations=2)


def test_kernels_compile_for_an_h100_without_spills(monkeypatch):
    monkeypatch.setattr(CpuBackend, "_compile", lambda *_: print)
    monkeypatch.setattr(CpuBackend, "lanes", lambda _, real, lines: group_lanes(lines))
    monkeypatch.setattr(fem, "shared_backend", lambda *_: backend)
    backend, mesh = CpuBackend(), box_mesh(2, deform=wavy, order=2)
    for degree, rule in ((7, "lobatto"), (8, "gauss"), (1, "gauss")):
        Space(mesh, degree, quadrature=rule).helmholtz()._bind(1)
    assert len(backend.element_kernels) == 3
    for kernel, traced in backend.element_kernels.values():
        lanes = group_lanes(max(sweep.lines for sweep in traced.sweeps))
        log = compile_for_h100(gpu_source(kernel, traced, lanes, "cuda").text)
        assert "0 bytes stack frame, 0 bytes spill stores" in log, log
