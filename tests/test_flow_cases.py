"""Poisson's equation and viscous flows, through case files and the command."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from distfv import InputError, Simulation, open_results
from distfv.case.build import read_job
from distfv.io.folder import Folder
from distfv.io.pictures import draw, watch
from tests import files

POISSON = """
model = "poisson"
grid = { bounds = [[0, 1], [0, 2], [0, 1]], cells = [24, 37, 20] }
equation.source = { expr = "2.25 * pi**2 * sin(pi * x) * sin(pi * y / 2) * sin(pi * z)" }
boundary.default = { type = "dirichlet", value = { expr = "x + y" } }
gauge = [{ name = "middle", at = [0.51, 1, 0.51] }]
"""
WAKE = """
model = "incompressible"
grid = { bounds = [[0, 4], [0, 2]], cells = [48, 24] }
fluid = { viscosity = 0.3, density = 1000 }
scalar = { diffusivity = 0.01, buoyancy = 0.5, reference = 20 }
boundary = { west = { type = "inflow", u = 1 }, east = "Outflow", north = "open" }
body = [{ name = "=post", distance = { expr = "hypot(x - 1, y - 1) - 0.3" }, scalar = 21 }]
gauge = [{ name = "wake", at = [2, 1] }]
time.end = 3
output = { interval = 1, gauge_interval = 0.1 }
"""


@pytest.mark.parametrize(("precision", "ranks"), [("double", 1), ("single", 2)])
def test_poisson(distfv, tmp_path, precision, ranks):
    (tmp_path / "case.toml").write_text(f'precision = "{precision}"\n{POISSON}')
    distfv("run", "case.toml", "-o", "out", ranks=ranks)
    found, summary = open_results(tmp_path / "out"), files.summary(tmp_path / "out")
    x, y, z = found.x, found.y, found.z
    exact = x + y + np.sin(np.pi * x) * np.sin(np.pi * y / 2) * np.sin(np.pi * z)
    assert abs(found.solution - exact).max() < 2e-3
    assert found.solution.dtype.itemsize == (8 if precision == "double" else 4)
    assert summary["solver"]["iterations"] <= 10
    assert summary["solver"]["residual"] <= 1e-8
    assert files.gauges(tmp_path / "out").solution[0] == pytest.approx(2.52, abs=0.01)
    assert "finished already" in distfv("run", "case.toml", "-o", "out", "--resume").stdout


def test_a_solve_that_fails_ends_with_status_3_and_no_solution(distfv, tmp_path):
    (tmp_path / "case.toml").write_text(f"{POISSON}solver.tolerance = 1e-30")
    assert distfv("run", "case.toml", "-o", "out", status=3, ranks=2).stderr.count("converge") == 1
    assert files.summary(tmp_path / "out")["status"] == "failed"
    assert not open_results(tmp_path / "out").sizes["time"]


def test_a_flow_goes_on_from_a_checkpoint_with_the_same_bits(distfv, tmp_path):
    (tmp_path / "case.toml").write_text(WAKE)
    distfv("run", "case.toml", "-o", "whole")
    for _ in range(2):
        distfv("run", "case.toml", "-o", "parts", "--resume", "--max-wall", 0, status=75)
    distfv("run", "case.toml", "-o", "other", "--max-wall", 0, status=75)
    distfv("run", "case.toml", "-o", "parts", "--resume")
    distfv("run", "case.toml", "-o", "other", "--resume", ranks=3)
    whole, parts, other = (tmp_path / name for name in ("whole", "parts", "other"))
    for name in ("fields.nc", "gauges.csv", "forces.csv", "ledger.csv"):
        assert (whole / name).read_bytes() == (parts / name).read_bytes(), name
    assert files.summary(whole)["solver"] == files.summary(parts)["solver"]
    np.testing.assert_allclose(open_results(other).u, open_results(whole).u, atol=1e-5)
    forces = pd.read_csv(whole / "forces.csv")
    assert (set(forces["name"]), len(forces), forces["drag"].min() > 0) == ({"'=post"}, 30, True)
    cell = open_results(whole).isel(time=-1, x=24, y=12)
    for name, value in files.gauges(whole).iloc[-1, 2:].items():
        assert value == pytest.approx(cell[name].item())


def test_a_script_runs_a_flow(tmp_path):
    (tmp_path / "case.toml").write_text(WAKE)
    found = Simulation.from_case(tmp_path / "case.toml").run(0.5).to_xarray()
    assert [*found] == ["u", "v", "pressure", "scalar"]
    assert found.u.sel(x=1, y=1, method="nearest").isnull()
    assert 20.5 < found.scalar.max() < 21


@pytest.mark.parametrize(
    ("case", "override", "message"),
    [
        (POISSON, "time.end=1", "steady"),
        (POISSON, "solver.method=lu", "solver.method"),
        (POISSON, 'boundary.west={type="wall",value=1}', "value goes only"),
        (WAKE, "fluid.viscosity=-1", "fluid.viscosity"),
        (WAKE, "fluid.force=[0,0,1]", "needs 2 components"),
        (WAKE, "initial.w=1", "no z"),
        (WAKE, "boundary.top=wall", "no side 'top'"),
        (WAKE, "boundary.south=periodic", "both be periodic"),
        (WAKE, "boundary.south=inflow", "needs u, v or w"),
        (WAKE, "time.courant=1.5", "up to 1.1"),
        (WAKE, "grid={bounds=[0,1],cells=9}", "two or three dimensions"),
    ],
    ids=lambda x: x[:20].split()[0],
)
def test_bad_keys_are_named(tmp_path, case, override, message):
    (tmp_path / "case.toml").write_text(case)
    with pytest.raises(InputError, match=message):
        read_job(tmp_path / "case.toml", [override])


LATTICE = WAKE.replace("incompressible", "lattice-boltzmann").replace(", scalar = 21", "")
LATTICE = "\n".join(line for line in LATTICE.splitlines() if not line.startswith("scalar"))


def test_a_lattice_goes_on_from_odd_and_even_steps_on_other_ranks(distfv, tmp_path):
    (tmp_path / "case.toml").write_text(LATTICE.replace("0.1 }", "0.013 }"))
    printed, steps = distfv("run", "case.toml", "-o", "whole").stdout, set()
    assert "Mach number" in printed
    assert "relaxation time" in printed
    for ranks in (1, 2, 1):
        distfv(
            "run", "case.toml", "-o", "parts", "--resume", "--max-wall", 0, status=75, ranks=ranks
        )
        steps.add(files.summary(tmp_path / "parts")["steps"] % 2)
    distfv("run", "case.toml", "-o", "parts", "--resume")
    assert steps == {0, 1}
    for name in ("fields.nc", "gauges.csv", "forces.csv", "ledger.csv"):
        assert (tmp_path / "whole" / name).read_bytes() == (tmp_path / "parts" / name).read_bytes()
    cell = open_results(tmp_path / "whole").isel(time=-1, x=24, y=12)
    for name, value in files.gauges(tmp_path / "whole").iloc[-1, 2:].items():
        assert value == pytest.approx(cell[name].item())


def test_a_running_flow_is_watched_and_then_filmed(distfv, tmp_path):
    small = "--set", "grid.spacing=0.25", "--set", "time.end=1", "--set", "precision=double"
    distfv("run", "sphere", "-o", "out", *small)
    folder = Folder(tmp_path / "out")
    ending = folder.summary.rename(tmp_path / "summary.json")
    drawings = watch(folder, cut="Y = 1.4")
    assert {x.name for x in next(drawings)} == {
        "flow.png",
        "slices.png",
        "forces.png",
        "report.html",
    }
    assert "refresh" in (folder.path / "report.html").read_text()
    ending.rename(folder.summary)
    assert folder.path / "flow.gif" in [*drawings][-1]
    assert "refresh" not in (folder.path / "report.html").read_text()
    for cut in ("y=9", "q=1", "y"):
        with pytest.raises(InputError, match="--slice"):
            draw(folder, cut=cut)


@pytest.mark.parametrize("model", ["incompressible", "lattice-boltzmann"])
def test_version_1_checkpoints_keep_opening(distfv, tmp_path, model):
    shutil.copytree(Path(__file__).parent / "formats/1" / model, tmp_path, dirs_exist_ok=True)
    assert "resuming" in distfv("run", "case.toml", "-o", "out", "--resume").stdout
    fresh = Simulation.from_case(tmp_path / "case.toml").run().to_xarray()
    np.testing.assert_allclose(open_results(tmp_path / "out").u[-1], fresh.u, atol=0.01)
