"""The commands, as users run them."""

import json
import os
import pty
import subprocess
import tomllib

import netCDF4
import numpy as np
import pytest
import rasterio

from distfv.examples import write_example
from tests import files
from tests.conftest import command

CASE = """
[terrain]
elevation = "dem.tif"
nodata = "outflow"
[friction]
manning = 0.03
[initial]
level = { expr = "where(x < 500100, 104, 0)" }
[rain]
rate = [[0, 0], [20, 90], [60, 0]]
[[inflow]]
at = [500200, 5200150]
radius = 12
discharge = 5
[boundary]
east = "open"
[[gauge]]
name = "=seam, middle"
at = [500200, 5200150]
[[gauge]]
name = "west"
at = [500052, 5200052]
[time]
end = 25
[output]
interval = 10
gauge_interval = 0.5
"""
SMALL = """
grid = { bounds = [[0, 10]], cells = [50] }
initial.depth = { expr = "x < 5" }
time.end = 1
"""


@pytest.fixture
def bed(tmp_path):
    values = 100 + np.random.default_rng(0).random((60, 80))
    values[40:45, 10:20] = np.nan
    files.geotiff(tmp_path / "dem.tif", values, 5e5, 52e5, 5, crs="EPSG:32632")
    (tmp_path / "case.toml").write_text(CASE)
    return values


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)


@pytest.mark.parametrize(("precision", "real"), [("double", "f8"), ("single", "f4")])
def test_results(distfv, tmp_path, bed, precision, real):
    output = distfv("run", "case.toml", "-o", "out", "--set", f"precision={precision}").stdout
    out = tmp_path / "out"
    fields, maxima = files.variables(out / "fields.nc"), files.variables(out / "maxima.nc")
    assert fields["time"].tolist() == [0, 10, 20, 25]
    np.testing.assert_array_equal(fields["y"], 5200002.5 + 5 * np.arange(60))
    np.testing.assert_allclose(fields["bed"], bed, rtol=1e-7)
    np.testing.assert_allclose(fields["level"], bed + fields["depth"], rtol=1e-7)
    for name in ("depth", "level", "u", "v"):
        assert (fields[name].shape, fields[name].dtype) == ((4, 60, 80), real)
        assert (np.isnan(fields[name]) == np.isnan(bed)).all()
    assert not (maxima["max_depth"] < fields["depth"]).any()
    assert (np.isfinite(maxima["arrival_time"]) == (maxima["max_depth"] > 0.01)).all()

    for source in (out / "max_depth.tif", f"netcdf:{out}/maxima.nc:max_depth"):
        with rasterio.open(source) as raster:
            assert (raster.crs.to_epsg(), *raster.bounds) == (32632, 5e5, 52e5, 500400, 5200300)
            np.testing.assert_array_equal(raster.read(1)[::-1], maxima["max_depth"])

    gauges = files.gauges(out)
    assert list(gauges) == ["time", "gauge", "depth", "level", "u", "v", "bed"]
    assert gauges.gauge.unique().tolist() == ["'=seam, middle", "west"]
    west = gauges[gauges.gauge == "west"].set_index("time")
    assert west.index.tolist() == (np.arange(51) / 2).tolist()
    np.testing.assert_array_equal(west.depth[fields["time"]], fields["depth"][:, 10, 10])

    summary = files.summary(out)
    assert (summary["status"], summary["time"], summary["cells"]) == ("finished", 25, 4800)
    assert summary["backend"] in output
    assert {"setup", "compile", "stepping", "output", "total"} <= summary["seconds"].keys()
    assert summary["volume"]["final"] == pytest.approx(
        np.nansum(fields["depth"][-1], dtype=float) * 25
    )
    assert summary["volume"]["error"] < {"f8": 1e-13, "f4": 1e-6}[real]

    distfv("plot", "out")
    assert min((out / name).stat().st_size for name in ("flood.png", "gauges.png")) > 10_000


def test_files_are_the_same_on_any_rank_count_and_messages_appear_once(distfv, tmp_path, bed):
    distfv("run", "case.toml", "-o", "1")
    for ranks in (2, 3, 4, 6):
        output = distfv("run", "case.toml", "-o", ranks, ranks=ranks).stdout
        assert output.count("finished") == 1
        files.assert_same_results(tmp_path / str(ranks), tmp_path / "1")


def test_gauges_change_no_bit_and_are_right_between_steps(distfv, tmp_path, small):
    distfv("run", "small.toml", "-o", "plain")
    gauge = ["--set", 'gauge=[{ name = "a", at = 4.1 }]', "--set", "output.gauge_interval=0.003"]
    distfv("run", "small.toml", "-o", "gauged", *gauge)
    assert (
        files.summary(tmp_path / "gauged")["checksum"]
        == files.summary(tmp_path / "plain")["checksum"]
    )
    readings, c = files.gauges(tmp_path / "gauged").query("time > 0.5"), np.sqrt(9.81)
    np.testing.assert_allclose(
        readings.depth, ((2 * c + 0.9 / readings.time) / 3) ** 2 / 9.81, rtol=0.04
    )
    distfv("plot", "gauged")


def test_results_are_replaced_only_on_request_and_never_by_bad_input(distfv, tmp_path, small):
    distfv("run", "small.toml")
    out = tmp_path / "small-results"
    (out / "notes.txt").write_text("mine")
    before = (out / "fields.nc").read_bytes()
    assert "--overwrite" in distfv("run", "small.toml", status=2).stderr
    distfv("run", "small.toml", "--overwrite", "--set", "initial.depth=-1", status=2)
    assert (out / "fields.nc").read_bytes() == before
    distfv("run", "small.toml", "--overwrite", "--set", "time.end=2")
    assert files.summary(out)["time"] == 2
    assert (out / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("ranks", [1, 3])
def test_bad_input_is_said_once_and_ends_every_rank(distfv, small, ranks):
    late = 'initial.depth={ expr = "9 - x" }'
    assert (
        distfv("run", "small.toml", "--set", late, ranks=ranks, status=2).stderr.count("negative")
        == 1
    )
    assert distfv("run", "--bogus", ranks=ranks, status=2).stderr.count("No such option") == 1
    assert "no such case" in distfv("check", "none.toml", ranks=ranks, status=2).stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_collapsed_step_keeps_the_results_so_far(distfv, tmp_path, small, ranks):
    surge = "inflow=[{ at = 8.1, discharge = [[0, 0], [0.5, 0], [0.5, 1e12], [1, 1e12]] }]"
    words = ["--set", surge, "--set", "output.interval=0.25"]
    message = distfv("run", "small.toml", "-o", "out", *words, ranks=ranks, status=3).stderr
    assert message.count("collapsed") == 1
    assert "cell (40) at x = 8.1" in message
    assert files.summary(tmp_path / "out")["status"] == "failed"
    assert files.variables(tmp_path / "out/fields.nc")["time"].tolist() == [0, 0.25, 0.5]
    assert (tmp_path / "out/maxima.nc").exists()


def test_a_crash_on_one_rank_ends_all(distfv, small):
    sabotage = (
        "from mpi4py import MPI\n"
        "from distfv.models.shallow_water.simulation import Simulation\n"
        "if MPI.COMM_WORLD.rank == 1: Simulation.advance = None\n"
        "import distfv.__main__"
    )
    result = distfv("run", "small.toml", ranks=3, module=("-c", sabotage), status=1)
    assert "rank 1 failed" in result.stderr


def test_unconnected_copies_are_refused(distfv, small):
    result = distfv("run", "small.toml", env={"SLURM_STEP_NUM_TASKS": "4"}, status=2)
    assert "started 4 processes" in result.stderr


def test_check_describes_a_case_and_writes_nothing(distfv, tmp_path, bed):
    report = distfv("check", "case.toml", ranks=2).stdout
    for fact in (
        "80 x 60 cells",
        "UTM zone 32N",
        "50 no-data cells",
        "0 to 60 s",
        "cell (10, 10)",
        "MB",
    ):
        assert report.count(fact) >= 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["case.toml", "dem.tif"]


def test_every_example_can_be_written_out_and_run(distfv, tmp_path):
    for line in distfv("example").stdout.splitlines():
        name = line.split()[0]
        if name == "flood":
            distfv("example", name, ranks=2)
            assert "exists" in distfv("example", name, status=2).stderr
        else:
            write_example(name, tmp_path / name)
        if (tmp_path / name / f"{name}.py").exists():  # test_api.py runs the scripts
            continue
        model = tomllib.loads((tmp_path / name / f"{name}.toml").read_text()).get("model")
        is_flood = model in (None, "shallow-water")
        end = f"time.end={900 if name == 'flood' else 2 if is_flood else 0.01}"
        keys = [] if model == "poisson" else ["--set", end]
        distfv("run", f"{name}/{name}.toml", "-o", f"{name}-file", *keys)
        summary = files.summary(tmp_path / f"{name}-file")
        assert summary["status"] == "finished"
        assert not is_flood or summary["volume"]["error"] < 1e-13
        if model not in ("incompressible", "lattice-boltzmann") and name != "elements":
            distfv("run", name, *keys, ranks=2)
            found = files.summary(tmp_path / f"{name}-results")
            assert found["checksum"] == summary["checksum"]
        if is_flood or model == "euler":
            files.assert_same_results(tmp_path / f"{name}-results", tmp_path / f"{name}-file")


def test_a_terminal_gets_a_bar(tmp_path):
    ours, theirs = pty.openpty()
    words = command("run", "dam-break", "--set", "time.end=1e5", "--set", "output.interval=1e5")
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(words, cwd=tmp_path, stdout=theirs, env=env) as process:
        os.close(theirs)
        shown = b""
        try:
            while b" left" not in shown:
                shown += os.read(ours, 4096)
            with netCDF4.Dataset(tmp_path / "dam-break-results/fields.nc") as running:
                assert running["depth"][0].max() == 1.875
        finally:
            process.kill()
    for part in ("\x1b[", " step ", " wet ", " volume error "):
        assert part in shown.decode(errors="ignore")


def test_open_mpis_false_terminal_gets_plain_lines(tmp_path):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    script = "from mpi4py import MPI; import os; os.environ.update(OMPI_COMM_WORLD_SIZE='1')"
    words = command("run", "sod", module=("-c", f"{script}; import distfv.__main__"))
    subprocess.run(words, cwd=tmp_path, stdout=theirs, env=env, check=True, timeout=200)
    shown = os.read(ours, 4096)
    assert b"100%" in shown
    assert b"\x1b[" not in shown


def test_selftest(distfv):
    assert "all checks passed" in distfv("selftest", "--backend", "cpu", ranks=2).stdout


def test_bench_prints_one_object(distfv):
    report = json.loads(distfv("bench", "flood", "--cells", 2500, "--json", ranks=2).stdout)
    assert report["rate"] == pytest.approx(2500 * report["steps"] / report["seconds"] / 1e6)
    for name in ("cg", "d2q9", "cavity"):
        assert json.loads(distfv("bench", name, "--cells", 900, "--json").stdout)["rate"] > 0
