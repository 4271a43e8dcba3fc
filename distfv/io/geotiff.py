"""A north-up GeoTIFF of one quantity, written slab by slab."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from numpy.typing import NDArray

from distfv.grid import Box, Grid
from distfv.io.files import writing
from distfv.models.quantities import Quantity


class GeoTiff:
    def __init__(self, path: Path, grid: Grid, quantity: Quantity, real: str) -> None:
        self.path = path
        (width, height), (dx, dy), ((west, _), (_, north)) = grid.cells, grid.spacing, grid.bounds
        with writing(path):
            self._dataset = rasterio.open(
                path,
                "w",
                driver="GTiff",
                width=width,
                height=height,
                count=1,
                dtype=real,
                crs=grid.crs,
                transform=Affine(dx, 0, west, 0, -dy, north),
                nodata=np.nan,
                blockysize=1,  # so that every slab fills whole strips, which GDAL writes at once
                bigtiff="if_needed",
            )
            self._dataset.units, self._dataset.descriptions = [quantity.units], [quantity.name]

    def write(self, box: Box, values: NDArray[Any]) -> None:
        window = rasterio.windows.Window(box.lo[0], self._dataset.height - box.hi[1], *box.extent)
        with writing(self.path):
            self._dataset.write(values[::-1], 1, window=window)

    def close(self) -> None:
        with writing(self.path):
            self._dataset.close()
