"""Writes one quantity as a north-up GeoTIFF."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine

from distfv.grid import Grid
from distfv.io.files import writing
from distfv.models.quantities import Quantity


def write_geotiff(path: Path, grid: Grid, quantity: Quantity, values: Any, compress: bool) -> None:
    """`values` runs from south to north, and is read slab by slab."""
    (width, height), (dx, dy), ((west, _), (_, north)) = grid.cells, grid.spacing, grid.bounds
    profile = {
        "dtype": values.dtype,
        "crs": grid.crs,
        "transform": Affine(dx, 0, west, 0, -dy, north),
        "nodata": np.nan,
        "blockysize": 1,  # so that every slab fills whole strips, which GDAL writes at once
        "bigtiff": "if_safer" if compress else "if_needed",
        **({"compress": "deflate", "predictor": 3} if compress else {}),
    }
    whole = path.resolve()  # rasterio would take a folder such as "zip:1" for a URL
    with writing(path):
        whole.unlink(missing_ok=True)  # rasterio opens what it replaces, and fails on half a file
        with rasterio.open(whole, "w", "GTiff", width, height, 1, **profile) as file:
            file.units, file.descriptions = [quantity.units], [quantity.name]
            for slab in grid.box.slabs():
                window = rasterio.windows.Window(slab.lo[0], height - slab.hi[1], *slab.extent)
                file.write(values[slab.within(grid.box)][::-1], 1, window=window)
        _check_whole(whole)


def _check_whole(path: Path) -> None:
    """GDAL writes empty rows and its index as it closes, where rasterio reports no full disk."""
    size = path.stat().st_size
    with rasterio.open(path) as file:
        for row in range(file.height):
            start, length = (
                file.get_tag_item(f"BLOCK_{key}_0_{row}", "TIFF", 1) for key in ("OFFSET", "SIZE")
            )
            if not start or int(start) + int(length) > size:
                raise OSError("the disk did not take all of it")
