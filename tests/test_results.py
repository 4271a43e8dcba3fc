"""What a flood writes, how other programs read it, and how later runs build on it."""

import base64
import io
import re
import resource
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from PIL import Image

from distfv.errors import InputError
from distfv.examples.synthetic import obstacle_course, stormy_sea
from distfv.grid import Grid
from distfv.io.checkpoint import restore, write_checkpoint
from distfv.io.geotiff import write_geotiff
from distfv.io.results import Written
from distfv.io.scores import score
from distfv.models.quantities import Quantity
from tests import files
from tests.floods import read, simulate

TOWN = """
grid = { bounds = [[500000, 500400], [5200000, 5200240]], spacing = 10, crs = "EPSG:32632" }
terrain.elevation = { expr = "abs(y - 5200080) / 40 - (x - 500000) / 200 + 3 * (abs(x - 500205) < 5)" }
friction.manning = 0.04
infiltration = { conductivity = 10, suction = 100, deficit = 0.2 }
rain.rate = "rain.nc"
boundary.west = { type = "discharge", discharge = [[0, 0], [200, 30], [600, 5]] }
boundary.east = { type = "normal-depth", slope = 0.005 }
culvert = { name = "=pipe", ends = [[500195, 5200085], [500215, 5200085]], diameter = 2, barrels = 3 }
pump = { ends = [[500105, 5200085], [500305, 5200205]], discharge = 1, start_level = 0.5, stop_level = 0.2 }
gauge = { name = "<b>road", at = [500155, 5200085], observed = { file = "seen.csv", field = "depth" } }
section = { name = "valley", line = [[500205, 5200000], [500205, 5200240]] }
time.end = 600

[output]
interval = 200
times = [50, 2023-08-27T10:05:00]
region = { name = "town", box = [[500095, 500210], [5200040, 5200120]], interval = 100, fields = ["speed"] }
"""  # noqa: E501


@pytest.fixture
def town(tmp_path):
    x, y = 500000 + 100 * np.arange(5), 5200000 + 100 * np.arange(4)
    rates = 200 * np.random.default_rng(0).random((4, 4, 5))
    files.movie(tmp_path / "rain.nc", rates, x, y, [0, 3, 7, 10], "minutes since 2023-08-27 10:00")
    (tmp_path / "seen.csv").write_text("time,depth (cm)\n0,0\n500,200\n300,150\n400,\n")
    (tmp_path / "town.toml").write_text(TOWN)


def test_results_land_in_their_place_and_add_up(distfv, tmp_path, town):
    assert re.search(
        r"culvert +=pipe: 1 cells wide(.|\n)*valley: 24 faces", distfv("check", "town.toml").stdout
    )
    distfv("run", "town.toml", "-o", "out", "--set", 'output.maxima=["max_hazard", "mean_depth"]')
    out = tmp_path / "out"
    with (
        xr.open_dataset(out / "fields.nc") as fields,
        xr.open_dataset(out / "fields-town.nc") as region,
    ):
        seconds = (fields.time - np.datetime64("2023-08-27T10:00")) / np.timedelta64(1, "s")
        assert seconds.values.tolist() == [0, 50, 200, 300, 400, 600]
        assert (set(region.data_vars), region.speed.shape) == ({"speed", "bed", "crs"}, (7, 8, 12))
        xr.testing.assert_allclose(
            region.speed[-1], np.hypot(fields.u, fields.v)[-1].sel(x=region.x, y=region.y)
        )
    with xr.open_dataset(out / "maxima.nc") as maxima:
        assert set(maxima.data_vars) == {"max_hazard", "mean_depth", "crs"}
        expected = maxima.max_hazard.sel(x=500155, y=5200065).item()
    for name in (out / "max_hazard.tif", f"netcdf:{out}/maxima.nc:max_hazard"):
        with rasterio.open(name) as raster:
            assert (raster.crs.to_epsg(), raster.bounds) == (32632, (5e5, 52e5, 500400, 5200240))
            assert next(raster.sample([(500155, 5200065)])) == expected > 1

    ledger, flows = (pd.read_csv(out / name) for name in ("ledger.csv", "flows.csv"))
    assert re.match(r"cell \(\d+, [5-9]\).*the depth is", files.summary(out)["step_limited_by"])
    assert len(ledger) > 8
    assert ledger["error"].max() < 1e-13
    assert ledger.iloc[-1].drop("time").to_dict() == files.summary(out)["volume"]
    assert ledger["inflow"].iloc[-1] == pytest.approx(10000)
    assert flows["name"].unique().tolist() == ["valley", "'=pipe", "pump 1"]
    for _, rows in flows.groupby("name"):
        assert rows["volume"].iloc[-1] == pytest.approx(
            np.trapezoid(rows["discharge"], rows["time"]), rel=0.01, abs=0.1
        )


def test_every_table_is_the_same_across_stops_and_ranks(distfv, tmp_path, town):
    distfv("run", "town.toml", "-o", "whole")
    for ranks in (2, 1, 3, 1, 1, 1, 1, 2):
        distfv("run", "town.toml", "-o", "out", "--resume", "--max-wall", 0, status=75, ranks=ranks)
    assert files.summary(tmp_path / "out")["time"] > 180  # beyond a frame of the rain
    distfv("run", "town.toml", "-o", "out", "--resume", ranks=2)
    files.assert_same_results(tmp_path / "out", tmp_path / "whole")


def test_packing_and_other_choices_of_output_change_no_bit(distfv, tmp_path, town):
    distfv("run", "town.toml", "-o", "plain")
    choices = [
        "output.pack=0.001",
        "output.maxima=mean_u",
        "section=[]",
        "gauge=[]",
        "output.wet_depth=1",
    ]
    distfv("run", "town.toml", "-o", "packed", *(f"--set={choice}" for choice in choices), ranks=2)
    distfv("run", "town.toml", "-o", "zipped", "--set", "output.compress=true")
    plain, packed, zipped = (tmp_path / name for name in ("plain", "packed", "zipped"))
    assert files.summary(packed)["checksum"] == files.summary(plain)["checksum"]
    files.assert_same_results(zipped, plain)
    with (
        xr.open_dataset(packed / "fields.nc") as found,
        xr.open_dataset(plain / "fields.nc") as exact,
    ):
        assert (found.depth.encoding["dtype"], found.depth.encoding["zlib"]) == (np.int16, True)
        assert 0 < abs(found.level - exact.level).max() <= 0.0005
        assert not found.depth[0].any()
    assert "finished already" in distfv("run", "town.toml", "-o", "zipped", "--resume").stdout
    (zipped / "fields-mine.nc").touch()
    distfv("run", "town.toml", "-o", "zipped", "--overwrite", "--set", "output.region=[]")
    assert [path.name for path in zipped.glob("fields-*")] == ["fields-mine.nc"]


def test_the_report_stands_alone_and_keeps_names_as_text(distfv, tmp_path, town):
    distfv("run", "town.toml", "-o", "out")
    distfv("plot", "out")
    page = (tmp_path / "out/report.html").read_text()
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    pictures = [
        Image.open(io.BytesIO(base64.b64decode(x.partition("base64,")[2]))) for x in sources
    ]
    assert sorted(getattr(picture, "n_frames", 1) for picture in pictures) == [1, 1, 1, 1, 1, 6]
    assert "<b>" not in page
    assert re.search(r"<td>&lt;b&gt;road</td><td>depth</td><td>[\d.]+</td><td>2</td>", page)
    (tmp_path / "seen.csv").write_text("time,depth (cm)\n0,0\n500,123\n")
    distfv("plot", "out", "--case", "town.toml")
    assert "<td>1.23</td>" in (tmp_path / "out/report.html").read_text()


def test_scores():
    found = score([0, 1, 2, 3, 9], [0, 2, 5, 2, 99], [-5, 0, 1, 3], [50, 0, 4, 2])
    assert (found.peak_error, found.lag, found.rms**2, found.nash_sutcliffe) == pytest.approx(
        (0.25, 1, 4 / 3, 0.5)
    )


def test_results_on_the_sphere(distfv, tmp_path):
    (tmp_path / "sea.toml").write_text(
        'grid = { bounds = [[175, 185], [-20, -14]], spacing = 0.25, crs = "EPSG:4326" }\n'
        "terrain.elevation = -3000\ninitial.level = 0\ntime.end = 600\noutput.interval = 150\n"
        'gauge = { name = "east", at = [-179, -17] }\n'
        "fault = { at = [-179, -17], depth = 9e3, length = 2e5, width = 8e4, strike = 0, dip = 20, "
        "rake = 90, slip = 5, time = 150, rise_time = 100 }"
    )
    distfv("run", "sea.toml", "-o", "out")
    distfv("plot", "out")
    with xr.open_dataset(tmp_path / "out/fields.nc") as fields:
        lift = fields.bed.sel(lon=181.125, lat=-16.875).values + 3000
        assert (fields.level.dims, fields.lon.units) == (("time", "lat", "lon"), "degrees_east")
    assert (lift[1], lift[2]) == (0, lift[4])
    bed = files.gauges(tmp_path / "out").set_index("time")["bed"]
    assert bed[210] + 3000 == pytest.approx(0.6 * lift[2]) != 0
    with rasterio.open(tmp_path / "out/max_level.tif") as raster:
        assert (raster.crs.to_epsg(), raster.bounds) == (4326, (175, -20, 185, -14))


BAY = """
grid = { bounds = [[0, 4000], [0, 3000]], spacing = 50 }
terrain.elevation = { expr = "x / 300 - 11 + sin(y / 400)" }
friction.manning = 0.02
"""
WAVE = 'initial.level = { expr = "exp(-((x - 900) ** 2 + (y - 900) ** 2) / 400 ** 2)" }\n'


@pytest.fixture
def earlier(distfv, tmp_path):
    (tmp_path / "bay.toml").write_text(f"{BAY}{WAVE}time.end = 400\noutput.interval = 4")
    distfv("run", "bay.toml", "-o", "bay")
    return files.variables(tmp_path / "bay/fields.nc")


def test_hot_starts_and_nests(job, distfv, earlier):
    again = job(BAY + 'initial = { results = "bay", time = 200 }')
    simulation = simulate(again.problem, 4)
    np.testing.assert_allclose(read(simulation, "u"), earlier["u"][51], atol=1e-13)

    dredged = job(
        BAY + 'initial.results = "bay"', 'terrain.elevation.expr="x / 300 - 12 + sin(y / 400)"'
    )
    wet = earlier["depth"][-1] > 0.001
    np.testing.assert_allclose(
        read(simulate(dredged.problem), "level")[wet], earlier["level"][-1][wet], atol=1e-12
    )

    nest = (
        BAY + 'initial.results = "bay"\nboundary.default = { type = "nested", results = "bay" }\n'
    )
    finer = "grid.bounds=[[1800, 3900], [500, 2500]]", "grid.spacing=25"
    for first in (0, 100):
        inner = job(nest, *finer, f"time.end={260 - first}", *["initial.time=100"] * bool(first))
        found = (
            read(simulate(inner.problem, 260 - first), "level").reshape(40, 2, 42, 2).mean((1, 3))
        )
        wide, is_sea = earlier["level"][65, 10:50, 36:78], earlier["bed"][10:50, 36:78] < -2
        assert abs(found - wide)[is_sea].max() < 0.08 * abs(wide[is_sea]).max()

    for overrides, message in (
        (["time.end=500"], "covers 0 to 400 s"),
        (["initial.time=5"], "the nearest is at 4 s"),
        (["grid.bounds.1=[500, 3500]"], "does not reach"),
    ):
        with pytest.raises(InputError, match=message):
            job(nest, *overrides)
    assert (
        "which this run would replace"
        in distfv("run", "case.toml", "-o", "bay", "--overwrite", status=2).stderr
    )


@pytest.mark.parametrize("course", [obstacle_course, stormy_sea])
@pytest.mark.parametrize("time", [0.7, 3, 5])
def test_every_feature_goes_on_from_a_checkpoint(tmp_path, course, time):
    first, second = simulate(course("float32"), time), simulate(course("float32"))
    write_checkpoint(tmp_path / "checkpoint.nc", first, {}, Written())
    restore(tmp_path / "checkpoint.nc", second)
    outcomes = []
    for one in (first, second):
        one.run(9)
        maps = [read(one, name) for name in ("bed", "infiltration", *one.flood.maxima)]
        outcomes.append([one.checksum(), one.accounts(), one.readings.flows([9]), *maps])
    np.testing.assert_equal(*outcomes)


@pytest.mark.parametrize("compress", [False, True])
def test_a_geotiff_that_the_disk_cuts_short_is_an_error(tmp_path, monkeypatch, compress):
    monkeypatch.chdir(tmp_path)
    (path := Path("zip:1/depth.tif")).parent.mkdir()
    grid, values = Grid([(0, 8), (1, 7)], (80, 60)), np.random.default_rng(0).random((60, 80))
    values[-20:] = np.nan
    write = partial(write_geotiff, path, grid, Quantity("depth", "m", "depth"), values, compress)
    write()
    size, usual = path.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (size // 2, size - 5000, size - 10):
        with pytest.raises(InputError, match="cannot write"), ExitStack() as stack:
            stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, usual)
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
            write()
    write()
    with rasterio.open(path.resolve()) as file:
        np.testing.assert_array_equal(file.read(1)[::-1], values)
