"""Rows of: a measurement of the flood model, and its result."""

import tempfile
from pathlib import Path

import netCDF4
import numpy as np
import rasterio
from affine import Affine

from benchmarks.running import figure, nanoseconds, phases, run, seconds

SQUARE = "grid = { bounds = [[-2.5, 2.5], [-2.5, 2.5]], cells = [1024, 1024] }\nfluid.gravity = 1\n"
COLUMN = 'initial.{} = {{ expr = "where(hypot(x - {c}, y - {c}) <= 0.5, 2, 1)" }}\n'
DAM_BREAK = SQUARE + COLUMN.format("depth", c=0)
UNEVEN = 'terrain.elevation = { expr = "0.001 * sin(3 * x) * cos(2 * y)" }\n'
HILLS = """
terrain.elevation.expr = "20 * sin(x / 400) * cos(y / 300) - 0.002 * x"
friction.manning.expr = "0.03 + 0.01 * sin(y / 900)"
initial.depth = 0.5
boundary.default = "open"
"""
ROFENTAL = """
terrain = {{ elevation = "{}/rofental/derived/dem_rofental_50_masked.tif", nodata = "outflow" }}
friction.manning = 0.05
rain.rate = [[0, 50], [3600, 50], [3600, 0], [7200, 0]]
"""
TOWN = """
grid = { bounds = [[0, 32768], [0, 32768]], spacing = 32 }
terrain.elevation.expr = "2 * sin(x / 900) * cos(y / 700)"
friction.manning = 0.04
initial.level = 3
rain.rate = 50
refine = [{ level = 4, box = [[10000, 11000], [10000, 11000]] }]
"""
SHORES = """
grid = { bounds = [[0, 1056], [0, 1056]], spacing = 1 }
terrain.elevation.expr = "sin(x / 50) * cos(y / 70)"
initial.level = 0.2
refine = [{ level = 2, above = 0.15, below = 0.25 }]
"""


def _basin(share):
    """The dam break in a corner that takes up a share of the grid, beside dry ground."""
    shore = 5 * share**0.5 - 2.5
    bed = f'terrain.elevation = {{ expr = "where((x < {shore}) & (y < {shore}), 0.01 * x, 3)" }}\n'
    return SQUARE + bed + COLUMN.format("level", c=f"({(shore - 2.5) / 2})")


def _storm(width, height):
    grid = f"grid = {{ bounds = [[0, {5 * width}], [0, {5 * height}]], spacing = 5 }}"
    return (
        f"{grid}{HILLS}rain.rate = 50\ninflow = [{{ at = [900, 9], radius = 50, discharge = 9 }}]\n"
    )


def real_cases(options):
    if not options.data:
        return
    monai = (Path(__file__).parents[1] / "validation/monai.toml").read_text()
    monai = monai.replace('"data/', f'"{options.data}/')
    shore = f"grid.spacing = 0.056\nrefine = [{{ level = 2, box = [[4, 5.5], [0, 3.5]] }}]\n{monai}"
    for name, case, end in (
        ("Two hours of a storm on the Rofental, 39,438 cells", ROFENTAL.format(options.data), 7200),
        ("Monai valley on cells of 0.014 m", monai, None),
        ("Monai valley from 0.056 m, refined twice at the shore", shore, None),
    ):
        stepping, process = phases(options, case, end)
        yield name, f"{stepping} s of stepping, {process} s in all"


def ranks(options):
    for name, case in (("The dam break", DAM_BREAK), ("Water in one quadrant", _basin(0.25))):
        t = options.medians(
            one=seconds(case, 0.2),
            ranks=seconds(case, 0.2, ranks=2),
            threads=seconds(case, 0.2, threads=2),
        )
        shares = (f"{50 * t['one'] / t[key]:.0f} % on two {key}" for key in ("ranks", "threads"))
        yield f"{name}: efficiency", ", ".join(shares)


def dry(options):
    t = options.medians(wet=seconds(_basin(1), 0.2), tenth=seconds(_basin(0.1), 0.2))
    yield (
        "A grid that is 10 % wet, against one that is all wet",
        f"{t['wet'] / t['tenth']:.1f} times faster",
    )


def sizes(options):
    shapes = {"4 million": (2500, 1600, 40), "thin": (100_000, 10, 100)}
    costs = options.medians(**{k: nanoseconds(_storm(*x[:2]), x[2]) for k, x in shapes.items()})
    large = _storm(8000, 5000) + "output = { interval = 10, checkpoint_interval = 10 }"
    one, four = run(large, 20), run(large, 1, ranks=4)
    cost, (peak,) = 1e9 * one["seconds"]["stepping"] / one["steps"] / one["cells"], one["peaks"]
    yield (
        "A cell-step of a storm on 4 and on 40 million cells",
        f"{figure(costs['4 million'])} and {figure(cost)} ns",
    )
    yield "The same on 100,000 x 10 cells", f"{figure(costs['thin'])} ns"
    yield (
        "Peak memory on 40 million, with output and a checkpoint",
        f"{peak / one['cells']:.0f} bytes a cell",
    )
    yield (
        "The largest of four ranks on that flood",
        f"{100 * max(four['peaks']) / peak:.0f} % of that",
    )


def start(options):
    case = DAM_BREAK.replace("1024", "64")
    t = options.medians(
        cold=seconds(case, 0.1, "process", cache="empty"), warm=seconds(case, 0.1, "process")
    )
    yield (
        "The whole process for 64 x 64 cells",
        f"{t['warm']:.2f} s, or {t['cold']:.1f} s if it must compile",
    )
    cells = {"tiny": (DAM_BREAK.replace("1024", "2"), 20_000), "small": (case, 200)}
    t = options.medians(**{k: nanoseconds(*x) for k, x in cells.items()})
    steps = f"{t['small'] * 64**2 / 1e3:.0f} and {t['tiny'] * 4 / 1e3:.0f} microseconds"
    yield "A step on 64 x 64 cells, and on 2 x 2, which is all overhead", steps


def catchment(options):
    grid = 'grid = { bounds = [[5e5, 505120], [52e5, 5205120]], spacing = 5, crs = "EPSG:32632" }'
    places = (
        f'{{ name = "{k}", at = [{500100 + 50 * k}, {5200100 + 50 * k}] }}' for k in range(100)
    )
    with tempfile.TemporaryDirectory() as folder:
        with netCDF4.Dataset(radar := Path(folder, "radar.nc"), "w") as file:
            axes = {
                "time": 60.0 * np.arange(4),
                "lat": np.arange(46, 48, 0.01),
                "lon": np.arange(8, 10, 0.01),
            }
            for name, values in axes.items():
                file.createDimension(name, len(values))
                file.createVariable(name, "f8", name)[:] = values
            rain = np.random.default_rng(0).random((4, 200, 200)) * 99
            file.createVariable("rain", "f4", [*axes])[:] = rain
        full = (
            f'{grid}{HILLS}rain.rate = "{radar}"\ngauge = [{", ".join(places)}]\n[infiltration]\n'
        )
        for key in ("conductivity", "suction", "deficit"):
            full += f'{key}.expr = "0.2 + 0.1 * sin(x)"\n'
        plain = f'{grid}{HILLS}rain.rate = 50\noutput.maxima = ["max_depth"]\n'
        t = options.medians(plain=nanoseconds(plain, 70), full=nanoseconds(full, 70))
    name = (
        "A step with radar rain, maps of soil, all hazards and 100 gauges, against a plain storm's"
    )
    yield name, f"{t['full'] / t['plain']:.2f} times as long"


def terrain(options):
    place = {"crs": "EPSG:32632", "transform": Affine(2, 0, 5e5, 0, -2, 52e5), "dtype": "float32"}
    place |= {"tiled": True, "compress": "deflate", "predictor": 3}
    with tempfile.TemporaryDirectory() as folder:
        with rasterio.open(
            dem := Path(folder, "dem.tif"), "w", "GTiff", 10000, 10000, 1, **place
        ) as file:
            x = np.arange(10000, dtype=np.float32)
            file.write(np.sin(x / 200) * np.cos(x[:, None] / 150) * 20 + x / 250, 1)
        case = f'terrain.elevation = "{dem}"\nfriction.manning = 0.04\nrain.rate = 50\n'
        found = run(case, 1, ranks=2)["seconds"]
    name = "Until a deflated GeoTIFF of 100 million cells is stepping, on two ranks"
    yield name, f"{found['setup'] + found['compile']:.1f} s"


def refinement(options):
    shapes = {
        "a box": "box = [[-1.25, 1.25], [-1.25, 1.25]]",
        "a disc": 'map.expr = "hypot(x, y)", below = 1.4',
        "a thin ring": 'map.expr = "hypot(x, y)", above = 1.4, below = 1.5',
    }
    for name, more in (
        ("a flat bed", ""),
        ("terrain with friction", f"{UNEVEN}friction.manning = 0.02\n"),
    ):
        coarse = f"{DAM_BREAK.replace('1024', '448')}{more}time.local_steps = false\n"
        trials = {
            k: nanoseconds(f"{coarse}refine = [{{ level = 2, {x} }}]", 0.1)
            for k, x in shapes.items()
        }
        t = options.medians(uniform=nanoseconds(DAM_BREAK + more, 0.15), **trials)
        ratios = (f"{t[shape] / t['uniform']:.2f} in {shape}" for shape in shapes)
        yield f"A cell-step over {name}, refined twice, against a uniform one", ", ".join(ratios)
    t = options.medians(
        plain=seconds(TOWN + "time.local_steps = false", 20),
        long=seconds(TOWN, 20),
        ranks=seconds(TOWN, 20, ranks=2),
    )
    gain = f"{t['plain'] / t['long']:.1f} times faster; "
    gain += f"{50 * t['long'] / t['ranks']:.0f} % efficient on two ranks"
    yield "Long steps, for 1 km2 at 2 m within 1,000 km2 at 32 m", gain
    found = run(SHORES, 0.01)
    assert sum(level["blocks"] for level in found["mesh"]) > 50_000
    memory = f"{found['peaks'][0] / found['cells']:.0f} bytes a cell"
    yield (
        "Setting up 50,000 blocks along winding shores",
        f"{found['seconds']['setup']:.1f} s; {memory}",
    )


SECTIONS = (real_cases, ranks, dry, sizes, start, catchment, terrain, refinement)
