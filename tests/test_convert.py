"""BG_Flood's parameter files become cases that run, and nothing is dropped in silence."""

import tomllib

import numpy as np
import pytest

from distfv.case.bg_flood import convert_file
from distfv.errors import InputError
from tests import files

PARAMETERS = """
# Topography
DEM = depth.nc?z;   # positive down
PosDown = 1
dx = 20; xmax = 9000
ymax = 160
initlevel = 1
frictionmodel = -1
cf = 0.03
il = 2
cl = 1e-1
gpudevice = 0
Adaptation = Threshold,0,h
use_catalyst = 1
reftime = 2020-01-01T00:00:00
totaltime = 60
endtime = 2020-01-01T00:03:00
zsoffset = 0.25
leftbndfile = tide.txt
left = 3
right = 0
bnd = mouth.txt,tide.txt,2
bndtaper = 10
river = river.txt,150,170,20,60
rain = rain.txt
wind = wind.txt
culvert = 2,100,50,180,50,0.8
culvert = 0,30,90,190,90,0.1
deform = depth.nc?z,1000,5
TSOutput = out/Bridge.txt,55,55
outvars = zs,h,hmax,Umean,dhdx
outputtimestep = 60
Toutput = 10|0.5min|70,2020-01-01T00:02:30
outzone = zoom.nc,0,100,0,100,20s
smallnc = 1
"""


@pytest.fixture
def parameters(tmp_path):
    (folder := tmp_path / "model").mkdir()
    x, y = 5 + 10 * np.arange(20), 5 + 10 * np.arange(18)
    files.netcdf(folder / "depth.nc", 2 - x / 70 + 0 * y[:, None], x, y)
    texts = {
        "tide.txt": "# t, level\n0 0.0 9\n120 0.2 9\n",
        "river.txt": "2020-01-01T00:00:00,0\n2020-01-01T00:03:00,3\n",
        "rain.txt": "0\t36\n100\t36\n",
        "wind.txt": "0 10 270\n200 10 270\n",
        "mouth.txt": "20 -5\n60 -5\n60 15\n20 15\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "BG_param.txt").write_text(PARAMETERS.replace("\n", "\r\n"), newline="")
    return folder / "BG_param.txt"


def test_a_converted_case_runs_from_another_folder(distfv, tmp_path, parameters):
    said = distfv("convert", parameters, "-o", "cases/new.toml").stdout
    left = [
        line.split(", ")[1].split()[0]
        for line in said.splitlines()
        if line.startswith("not carried")
    ]
    assert left == ["gpudevice", "Adaptation", "use_catalyst", "outvars"]
    assert "does not write dhdx" in said
    case = tomllib.loads(text := (tmp_path / "cases/new.toml").read_text())
    assert text.count("# not carried over") == 4
    assert case["grid"] == {"bounds": [[0, 200], [0, 160]], "spacing": 10}
    assert case["initial"]["level"] == pytest.approx(0.35)
    assert (case["boundary"]["west"]["type"], case["boundary"]["south"]["span"]) == (
        "tide",
        [20, 60],
    )
    assert case["deformation"][0]["time"] == 940

    distfv("run", "cases/new.toml", "-o", "out")
    books = files.summary(tmp_path / "out")["volume"]
    fields = files.variables(tmp_path / "out/fields.nc")
    assert fields["time"].tolist() == [0, 10, 40, 60, 70, 90, 120]
    assert books["rain"] == pytest.approx(32000 * 0.0012)
    assert books["inflow"] > 240
    assert files.gauges(tmp_path / "out")["gauge"][0] == "Bridge"
    assert "exists" in distfv("convert", parameters, "-o", "cases/new.toml", status=2).stderr


def test_the_defaults_are_those_of_bg_flood(tmp_path):
    (tmp_path / "BG_param.txt").write_text("bathy = away.asc\nendtime = 5\nodd\x1b[2J = 'a'\n")
    said = convert_file(tmp_path / "BG_param.txt", tmp_path / "a.toml", False)
    assert all(line.isprintable() for line in said)
    assert tomllib.loads((tmp_path / "a.toml").read_text()) == {
        "terrain": {"elevation": "away.asc"},
        "friction": {"quadratic": 1e-4},
        "initial": {"level": 0},
        "boundary": {"default": "wall"},
        "time": {"end": 5},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dx = 5", "names no terrain"),
        ("dem = a.nc\ndx = five", "line 2: dx"),
        ("dem = a.nc\ncf = 0,03", "line 2: cf"),
        ("dem = a.nc\nleft = 2", "line 2: left needs"),
        ("dem = a.nc\nriver = q.txt,1,2", "line 2: river"),
        ("dem = a.nc\nendtime = -4", "time.end"),
    ],
)
def test_bad_parameters_name_their_line(tmp_path, text, message):
    (tmp_path / "BG_param.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        convert_file(tmp_path / "BG_param.txt", tmp_path / "a.toml", False)
    assert not (tmp_path / "a.toml").exists()
