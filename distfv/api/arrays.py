"""Between users' functions and arrays, and the fields of a model."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from distfv.errors import InputError
from distfv.grid import Box, Grid
from distfv.models.inputs import Map
from distfv.models.model import Model
from distfv.models.quantities import Quantity

if TYPE_CHECKING:
    import xarray

#: A number, an array of the whole grid by (z, y, x), or a function of arrays of the coordinates.
Values = ArrayLike | Callable[..., ArrayLike]


def as_map(grid: Grid, name: str, values: Values) -> Map:
    key, remedy = f"initial[{name!r}]", "It must be a number everywhere"
    if callable(values):
        function = values

        def evaluate(box: Box) -> Any:
            try:
                return np.broadcast_to(
                    function(*np.broadcast_arrays(*grid.centres(box))), box.shape
                )
            except Exception as error:  # on one rank alone, it would leave the others waiting
                axes = ", ".join(grid.axes)
                raise InputError(
                    f"{key} must be a function of arrays ({axes}), but raised {error!r}"
                ) from error

        return Map(key, evaluate, remedy)
    array = values if hasattr(values, "shape") else np.asarray(values, float)
    if not np.ndim(array):
        return Map(key, float(np.asarray(array)), remedy)
    if np.shape(array) != grid.box.shape:
        raise InputError(
            f"{key} has the shape {np.shape(array)}, not the grid's {grid.box.shape}, x last"
        )
    whole: Any = array
    return Map(key, lambda box: whole[box.within(grid.box)], remedy)


def snapshot(model: Model, quantities: Sequence[Quantity]) -> "xarray.Dataset":
    """Collective."""
    import xarray

    grid, subdomain, variables = model.grid, model.subdomain, {}
    for quantity in quantities:
        whole = np.empty(grid.box.shape, model.real)
        parts = subdomain.world.everyones(model.read(quantity.name, subdomain.box))
        for box, part in zip(subdomain.windows, parts, strict=True):
            whole[box.within(grid.box)] = part
        about = {"units": quantity.units, "long_name": quantity.description}
        variables[quantity.name] = (grid.axes[::-1], whole, about)
    centres = {axis: x.ravel() for axis, x in zip(grid.axes, grid.centres(grid.box), strict=True)}
    return xarray.Dataset(variables, {**centres, "time": model.time})


def open_results(folder: str | os.PathLike[str]) -> "xarray.Dataset":
    """The frames in a folder of results, read as they are asked for."""
    import xarray

    return xarray.open_dataset(Path(folder, "fields.nc"), decode_timedelta=False)
