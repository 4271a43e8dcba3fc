"""The built-in examples: commented case files, and the data that they need."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from distfv.errors import InputError
from distfv.io.files import writing


def _write_jacksboro(path: Path) -> None:
    """The USGS elevation model that Matplotlib ships as sample data, as a GeoTIFF."""
    import numpy as np
    import rasterio
    from affine import Affine

    with (
        files("matplotlib")
        .joinpath("mpl-data/sample_data/jacksboro_fault_dem.npz")
        .open("rb") as file
    ):
        dem = dict(np.load(file))
    height, width = dem["elevation"].shape
    north = max(dem["ymin"], dem["ymax"])
    place = {
        "crs": "EPSG:4326",
        "transform": Affine(dem["dx"], 0, dem["xmin"], 0, -dem["dy"], north),
    }
    with rasterio.open(path, "w", "GTiff", width, height, 1, dtype="int16", **place) as raster:
        raster.write(dem["elevation"], 1)


#: For each example, the writer of each data file.
_DATA: dict[str, dict[str, Callable[[Path], None]]] = {
    "flood": {"jacksboro.tif": _write_jacksboro},
    "tsunami": {},
    "dam-break": {},
}


def _text(name: str) -> str:
    return files(__package__).joinpath(f"{name}.toml").read_text()


def titles() -> dict[str, str]:
    """Each example's name, and the first line of its case."""
    return {name: _text(name).splitlines()[0].lstrip("# ") for name in _DATA}


def write_example(name: str, folder: Path) -> Path:
    """Write an example's files into a folder, and return the path of its case."""
    if name not in _DATA:
        raise InputError(f"there is no example {name!r}: choose from {', '.join(_DATA)}")
    case = folder / f"{name}.toml"
    for path in (case, *(folder / file for file in _DATA[name])):
        if path.exists():
            raise InputError(f"{path} already exists: choose another folder")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for file, write in _DATA[name].items():
            write(folder / file)
        case.write_text(_text(name))
    return case
