"""Laboratory records and real terrain, run from case files."""

import numpy as np
import pytest

from tests import files
from tests.conftest import DATA

pytestmark = [pytest.mark.reference_data, pytest.mark.optional]

MONAI = """
[terrain]
elevation = {{ file = "depth.nc", scale = -1 }}
[friction]
manning = 0.01
[initial]
level = 0
[boundary]
west = {{ type = "level", level = "{data}/Benchmark_2_input.txt" }}
[time]
end = 22.5
[output]
gauge_interval = 0.05
"""
ROFENTAL = """
[terrain]
elevation = "{data}/derived/dem_rofental_50_masked.tif"
nodata = "outflow"
[friction]
manning = 0.05
[rain]
rate = [[0, 50], [3600, 50], [3600, 0], [7200, 0]]
[[gauge]]
name = "outlet"
at = [645627, 5190974]
[time]
end = 7200
"""


def test_monai_valley(distfv, tmp_path):
    """Matsuyama and Tanaka (2001), as in NTHMP benchmark 7."""
    x, y, depth = np.loadtxt(DATA / "monai/Benchmark_2_Bathymetry.txt", skiprows=1).T
    files.netcdf(tmp_path / "depth.nc", depth.reshape(393, 244).T, np.unique(x), np.unique(y))
    places = {"5": 1.196, "7": 1.696, "9": 2.196}
    gauges = "".join(f'[[gauge]]\nname = "ch{k}"\nat = [4.521, {y}]\n' for k, y in places.items())
    (tmp_path / "monai.toml").write_text(MONAI.format(data=DATA / "monai") + gauges)
    distfv("run", "monai.toml", "-o", "out")

    found = files.gauges(tmp_path / "out").pivot(index="time", columns="gauge", values="level")
    measured = (
        np.loadtxt(DATA / "monai/anuga/output_ch5-7-9.txt", skiprows=1)[: len(found), 1:] / 100
    )
    peaks = found.max().to_numpy() / measured.max(axis=0) - 1
    rms = np.sqrt(((found.to_numpy() - measured) ** 2).mean(axis=0))
    print(f"Monai: peak errors {peaks.round(3)}, RMS errors {(rms * 1e3).round(2)} mm")
    assert abs(peaks).max() < 0.08
    assert rms.max() <= 0.004


def test_rofental_storm(distfv, tmp_path):
    (tmp_path / "rofental.toml").write_text(ROFENTAL.format(data=DATA / "rofental"))
    distfv("run", "rofental.toml", "-o", "out", ranks=2)
    books = files.summary(tmp_path / "out")["volume"]
    assert books["rain"] == pytest.approx(39438 * 2500 * 0.05)
    assert books["outflow"] > 0  # little, as the pits of this terrain hold more than the storm
    assert books["error"] < 1e-12
    assert np.nanmax(files.variables(tmp_path / "out/maxima.nc")["max_speed"]) < 15
