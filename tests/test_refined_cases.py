"""Refinement as users meet it: its keys, its files, and its restarts."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import rasterio

from distfv import Simulation
from distfv.case.bg_flood import convert_file
from distfv.errors import InputError
from distfv.models.shallow_water.balance import read_start
from tests import files
from tests.floods import alone

PLAIN = "grid = { bounds = [[0, 128], [0, 96]], spacing = 1 }\n"
VALLEY = """
grid.spacing = 4
terrain.elevation = "dem.tif"
friction.manning = 0.03
initial.level = { expr = "where(x < 500040, 3.5, -1)" }
refine = [{ level = 2, box = [[500066, 500074], [5200049, 5200054]] }]
gauge = [{ name = "town", at = [500070, 5200050] }]
time.end = 20
[output]
interval = 10
checkpoint_interval = 5
region = [{ name = "coarse", box = [[500000, 500200], [5200000, 5200120]], level = 0 }]
"""


@pytest.fixture
def valley(tmp_path):
    """Pixels of 1 m, with no data in the east."""
    x, y = np.arange(280) + 0.5, np.arange(120)[:, None] + 0.5
    bed = np.where(x < 200, abs(y - 50) / 15 + 0.2 * np.sin(x * y), np.nan)
    files.geotiff(tmp_path / "dem.tif", bed, 500000, 5200000, crs="EPSG:32632", nodata=np.nan)
    (tmp_path / "case.toml").write_text(VALLEY)
    return bed


def levels_of(job):
    """The level of the block under each base cell's centre."""
    share, grid = read_start(job.problem, alone()).share, job.problem.grid
    x, y = (one.ravel() for one in grid.centres(grid.box))
    return (
        np.array([[share.locate((a, b))[1] >> 40 for a in x[::4]] for b in y[::4]])
        .repeat(4, 0)
        .repeat(4, 1)
    )


def test_each_kind_of_rule_refines_its_place_and_little_else(job, tmp_path):
    thin = np.zeros((384, 512), np.uint8)
    thin[161, 240:270] = 2
    files.geotiff(tmp_path / "levels.tif", thin, step=0.25)
    files.geotiff(tmp_path / "depths.tif", thin * 5.0, step=0.25)
    files.geojson(tmp_path / "lane.geojson", (60, 40.26, 67, 40.27))
    rules = [
        "level = 2, box = [[60, 67], [40.2, 40.4]]",
        'level = 2, polygons = "lane.geojson"',
        'level = "levels.tif"',
        'level = 2, map = "depths.tif", above = 9',
        "level = 2, below = -9",
        'level = 2, map.expr = "y", above = 42.3, below = 42.4, box = [[60, 67], [0, 96]]',
    ]
    terrain = 'terrain.elevation = { file = "depths.tif", positive = "down" }\n'
    found = [levels_of(job(f"{PLAIN}{terrain}refine = [{{ {rule} }}]")) for rule in rules]
    assert (found[0][40:44, 60:68] == 2).all()
    assert (found[0] == 2).sum() == 32
    assert 0 < (found[0] == 1).mean() < 0.05
    for other, rule in zip(found, rules, strict=True):
        np.testing.assert_array_equal(other, found[0], rule)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("level = 2, box = [[200, 300], [0, 9]]", r"refine\[0\].box: misses the grid"),
        ("level = 1.5", "whole number"),
        ("level = 13, box = [[0, 1], [0, 1]]", "at most 12"),
        ("level = 12", "over 4,194,304 blocks"),
        ("level = 1, above = 2, below = 1", "above must be less"),
        ("level = 1, map = 3", "map goes only with"),
        ('level = 1, flooded = "nowhere"', r"refine\[0\].flooded: .*nowhere"),
        ("box = [[0, 9], [0, 9]]", "level"),
    ],
)
def test_bad_rules_are_named(job, keys, message):
    with pytest.raises(InputError, match=message):
        job(f"{PLAIN}refine = [{{ {keys} }}]")


def test_blocks_without_data_are_left_out(job, valley):
    start = read_start(job(VALLEY).problem, alone())
    assert start.share.has_gaps
    assert start.share.mesh.grid.points(start.share.mesh.blocks)[0].max() < 500200
    assert start.area == 200 * 120
    with pytest.raises(InputError, match=r"gauge 'town'.*no terrain data"):
        job(VALLEY.replace("500070", "500270"))


def test_results_restarts_and_the_next_run(distfv, tmp_path, valley):
    assert "level 2 " in distfv("check", "case.toml").stdout
    assert "longer steps" in distfv("run", "case.toml", "-o", "whole").stdout
    distfv("run", "case.toml", "-o", "parts", "--max-wall", 0, ranks=3, status=75)
    distfv("run", "case.toml", "-o", "parts", "--resume", ranks=5)
    files.assert_same_results(tmp_path / "parts", out := tmp_path / "whole")

    fine, coarse, blocks = (
        files.variables(out / f"{x}.nc") for x in ("fields", "fields-coarse", "blocks")
    )
    summary = files.summary(out)
    assert summary["cells"] == sum(one["cells"] for one in summary["mesh"]) < 0.4 * valley.size
    is_finest = fine["refinement"] == 2
    np.testing.assert_array_equal(fine["bed"][is_finest], valley[is_finest])
    np.testing.assert_allclose(
        coarse["bed"], valley[:, :200].reshape(30, 4, 50, 4).mean((1, 3)), atol=1e-6
    )
    areas = 16 / 4.0 ** blocks["block_level"][:, None, None]
    for depths in (fine["depth"][-1], coarse["depth"][-1] * 16, blocks["depth"][-1] * areas):
        assert np.nansum(depths) == pytest.approx(summary["volume"]["initial"], rel=1e-12)
    block, row, column = np.nonzero(~np.isnan(blocks["bed"]))
    pixels = (
        (blocks["y"][block, row] - 5200000).astype(int),
        (blocks["x"][block, column] - 500000).astype(int),
    )
    np.testing.assert_array_equal(fine["u"][-1][pixels], blocks["u"][-1, block, row, column])
    peaks = files.variables(out / "blocks-maxima.nc")["max_depth"]
    with rasterio.open(out / "max_depth.tif") as raster:
        assert raster.res == (1, 1)
        np.testing.assert_array_equal(raster.read(1)[::-1][pixels], peaks[block, row, column])

    again = Simulation.from_case(
        tmp_path / "case.toml", 'refine=[{ level = 2, flooded = "whole" }]'
    )
    flooded = files.variables(out / "maxima.nc")["arrival_time"] > 0
    levels = again.to_xarray("refinement").refinement.to_numpy()
    assert flooded.any()
    assert (levels[flooded] == 2).all()
    assert np.nanmin(levels) < 2


def test_a_coarse_map_keeps_the_peaks_and_the_level_of_the_water(tmp_path):
    (tmp_path / "case.toml").write_text(
        "grid = { bounds = [[0, 8], [0, 8]], spacing = 1 }\n"
        "time.end = 0.01\ninitial.level = 1\n"
        'terrain.elevation = { expr = "where(sin(9 * x) * sin(7 * y) > 0.2, 2, 0.5 * cos(x))" }\n'
        "refine = [{ level = 4, box = [[0, 1], [0, 1]] }]\n"
        "output = { level = 0, compress = true }\n"
    )
    simulation = Simulation.from_case(tmp_path / "case.toml")
    simulation.record(out := tmp_path / "out")
    fields, maxima = files.variables(out / "fields.nc"), files.variables(out / "maxima.nc")
    fine = simulation.to_xarray("depth").depth.to_numpy().reshape(8, 16, 8, 16)
    np.testing.assert_allclose(fields["depth"][-1], fine.mean((1, 3)), 1e-13)
    np.testing.assert_allclose(maxima["max_depth"], fine.max((1, 3)), 1e-13)
    is_wet = fields["depth"][-1] > 0
    np.testing.assert_allclose([fields["level"][-1][is_wet], maxima["max_level"][is_wet]], 1, 1e-13)
    assert files.variables(out / "blocks.nc")["depth"].shape[2:] == (8, 8)


def test_version_1_results_of_a_refined_run_are_drawn_and_go_on(distfv, tmp_path):
    shutil.copytree(Path(__file__).parent / "formats/1/refined", tmp_path, dirs_exist_ok=True)
    assert "mesh.png" in distfv("plot", "out").stdout
    assert "resuming" in distfv("run", "case.toml", "-o", "out", "--resume").stdout
    assert files.summary(tmp_path / "out")["volume"]["error"] < 1e-12


@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ("", [{"level": 3, "below": 0.5}]),
        ("Adaptation = Threshold,-5,zb", [{"level": 3, "above": -5}]),
        ("Adaptation = Inrange,1,4,h", [{"level": 3, "above": -3.5, "below": -0.5}]),
        (
            "Adaptation = Targetlevel,m.nc?z",
            [{"level": k, "map": "m.nc?z", "above": k - 1.5} for k in (1, 2, 3)],
        ),
        ("Adaptation = Threshold,1,zs", None),
    ],
)
def test_the_adaptation_of_bg_flood_is_carried_over(tmp_path, line, rules):
    text = f"dem = a.asc\ndx = 8\nendtime = 5\nzsinit = 0.5\nminlevel = -1\nmaxlevel = 2\n{line}"
    (tmp_path / "BG_param.txt").write_text(text)
    said = convert_file(tmp_path / "BG_param.txt", tmp_path / "a.toml", False)
    case = tomllib.loads((tmp_path / "a.toml").read_text())
    assert (case["grid"], case.get("refine")) == ({"spacing": 16}, rules)
    assert ("nothing is refined" in said[0]) == (rules is None)
