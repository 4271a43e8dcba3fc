"""Writers of small input files, and readers of results."""

import json

import netCDF4
import numpy as np
import pandas as pd
import rasterio
from affine import Affine


def geotiff(path, values, west=0.0, south=0.0, step=1.0, **profile):
    """`values` run from south to north, as the grid's do."""
    height, width = values.shape
    transform = Affine(step, 0, west, 0, -step, south + step * height)
    with rasterio.open(
        path, "w", "GTiff", width, height, 1, dtype=values.dtype, transform=transform, **profile
    ) as file:
        file.write(values[::-1], 1)


def ascii_grid(path, values, west=0.0, south=0.0, step=1.0, centred=False):
    where, inset = ("center", step / 2) if centred else ("corner", 0)
    header = (
        f"ncols {values.shape[1]}\nnrows {len(values)}\nxll{where} {west + inset}\n"
        f"yll{where} {south + inset}\ncellsize {step}\nNODATA_value -9999"
    )
    np.savetxt(path, np.nan_to_num(values[::-1], nan=-9999), "%.17g", header=header, comments="")


def netcdf(path, values, x, y, order=("y", "x"), names=("z",), **attributes):
    with netCDF4.Dataset(path, "w") as file:
        for axis, centres in (("x", x), ("y", y)):
            file.createDimension(axis, len(centres))
            file.createVariable(axis, "f8", (axis,))[:] = centres
        for name in names:
            variable = file.createVariable(name, "f8", order, fill_value=-1e30)
            variable.setncatts(attributes)
            variable[:] = np.ma.masked_invalid(values if order[0] == "y" else values.T)


def movie(path, values, x, y, times, since=None, bounds=None, crs=None, order="tyx", **attributes):
    """`values` are by (time, y, x). `since` gives the times' units."""
    with netCDF4.Dataset(path, "w") as file:
        names = {
            "t": "time",
            "y": "lat" if crs == "degrees" else "y",
            "x": "lon" if crs == "degrees" else "x",
        }
        for name, centres in zip(names.values(), (times, y, x), strict=True):
            file.createDimension(name, len(centres))
            file.createVariable(name, "f8", (name,))[:] = centres
        file["time"].units = since or "s"
        if bounds is not None:
            file.createDimension("ends", 2)
            file.createVariable("spans", "f8", ("time", "ends"))[:] = bounds
            file["time"].bounds = "spans"
        variable = file.createVariable("z", "f8", [names[k] for k in order], fill_value=-1e30)
        variable.setncatts(attributes)
        variable[:] = np.ma.masked_invalid(np.einsum(f"tyx->{order}", values))


def bed_of(job):
    return job.problem.bed(job.problem.grid.box)


def geojson(path, *rectangles, **members):
    rings = [[[w, s], [e, s], [e, n], [w, n], [w, s]] for w, s, e, n in rectangles]
    geometries = [{"type": "Polygon", "coordinates": [ring]} for ring in rings]
    features = [{"type": "Feature", "properties": {}, "geometry": one} for one in geometries]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))


def variables(path):
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        return {name: variable[...] for name, variable in file.variables.items()}


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def gauges(folder):
    return pd.read_csv(
        folder / "gauges.csv", converters=dict.fromkeys(("depth", "level", "u", "v"), float)
    )


def assert_same_results(found, expected):
    for name in {path.name for path in expected.glob("*.nc")} - {"checkpoint.nc"}:
        np.testing.assert_equal(variables(found / name), variables(expected / name))
    for table in expected.glob("*.csv"):
        assert (found / table.name).read_text() == table.read_text()
    for key in ("status", "checksum", "steps", "time", "volume", "totals"):
        assert summary(found).get(key) == summary(expected).get(key)
